#include "model/parts.h"

#include "base/array.h"
#include "base/name_map.h"
#include "base/parse.h"
#include "base/text.h"
#include "model/sweep.h"

#include <string.h>

#define MAX_PASSAGES (20 * SWEEP_MAX_LINKS)

static const char *const type_names[] = {
    [PART_LINK] = "link",   [PART_PAIR] = "pair", [PART_RANK] = "rank",     [PART_PATH] = "path",
    [PART_PATHS] = "paths", [PART_PORT] = "port", [PART_DEVICE] = "device", [PART_TRUNK] = "trunk",
    [PART_GROUP] = "group", [PART_ALL] = "all"};
static const char way_marks[] = {
    [WAY_OUT] = '>', [WAY_IN] = '<', [WAY_THROUGH] = '=', [WAY_AFFECTED] = '~', '\0'};

long sweep_part(struct sweep *sweep, const char *name, enum part_type type) {
  long found = name_map_get(sweep->parts_by_name, name);
  if (found >= 0)
    return found;
  struct part part = {.type = type};
  if (!*name || strnlen(name, PART_SIZE) == PART_SIZE)
    return -1;
  TEXT_COPY(part.name, name);
  text_make_printable(part.name);
  /* Blanks separate the parts in a record. */
  for (char *blank = part.name; (blank = strchr(blank, ' '));)
    *blank = '_';
  found = name_map_get(sweep->parts_by_name, part.name);
  if (found >= 0)
    return found;

  if (!sweep->parts_by_name)
    sweep->parts_by_name = json_object();
  struct part *parts = array_with_room(sweep->parts, sweep->part_count, sizeof part);
  if (!parts)
    return -1;
  sweep->parts = parts;
  if (name_map_put(sweep->parts_by_name, part.name, sweep->part_count) < 0)
    return -1;
  parts[sweep->part_count] = part;
  return (long)sweep->part_count++;
}

void sweep_pass(struct sweep *sweep, const char *name, enum part_type type, enum part_way way) {
  struct link *link = &sweep->links[sweep->link_count - 1];
  long part = sweep_part(sweep, name, type);
  struct passage *passages = NULL;
  if (part >= 0 && sweep->passage_count < MAX_PASSAGES)
    passages = array_with_room(sweep->passages, sweep->passage_count, sizeof *passages);
  if (!passages) {
    sweep->is_overfull = true;
    return;
  }
  sweep->passages = passages;
  if (!link->passage_count)
    link->first_passage = (uint32_t)sweep->passage_count;
  passages[sweep->passage_count++] = (struct passage){(uint32_t)part, way};
  link->passage_count++;
}

const struct passage *link_passages(const struct sweep *sweep, const struct link *link) {
  return link->passage_count ? &sweep->passages[link->first_passage] : NULL;
}

long link_device(const struct sweep *sweep, const struct link *link, enum part_way way) {
  for (size_t i = 0; i < link->passage_count; i++) {
    const struct passage *passage = &link_passages(sweep, link)[i];
    if (passage->way == way && sweep->parts[passage->part].type == PART_DEVICE)
      return passage->part;
  }
  return -1;
}

bool link_meets(const struct sweep *sweep, const struct link *link, const char *blame) {
  if (*blame && strcmp(link->history.blamed, blame) == 0)
    return true;
  for (size_t i = 0; i < link->passage_count; i++)
    if (part_is_among(sweep->parts[link_passages(sweep, link)[i].part].name, blame))
      return true;
  if (!link->own_parts)
    return false;
  return part_is_among(part_link_name(link->src, link->dst).text, blame) ||
         part_is_among(part_pair_name(link->src, link->dst).text, blame) ||
         (link->two_way && part_is_among(part_link_name(link->dst, link->src).text, blame));
}

char *parts_format(const struct sweep *sweep, const struct link *link) {
  char *text = link->passage_count ? malloc(link->passage_count * (PART_SIZE + 8)) : NULL;
  char *end = text;
  for (size_t i = 0; text && i < link->passage_count; i++) {
    const struct passage *passage = &link_passages(sweep, link)[i];
    const struct part *part = &sweep->parts[passage->part];
    if (i)
      *end++ = ' ';
    end = stpcpy(end, type_names[part->type]);
    *end++ = way_marks[passage->way];
    end = stpcpy(end, part->name);
  }
  return text;
}

/* Returns the length of the word, or 0 if it is no passage. */
static size_t parse_passage(struct sweep *sweep, const char *word) {
  size_t length = strcspn(word, " ");
  size_t type_length = strcspn(word, way_marks);
  if (type_length + 1 >= length || length - type_length > PART_SIZE)
    return 0;
  char name[PART_SIZE] = "";
  memcpy(name, word + type_length + 1, length - type_length - 1);
  enum part_way way = strchr(way_marks, word[type_length]) - way_marks;
  for (size_t type = 0; type < COUNT_OF(type_names); type++) {
    if (strncmp(word, type_names[type], type_length) == 0 && !type_names[type][type_length]) {
      sweep_pass(sweep, name, type, way);
      return length;
    }
  }
  return 0;
}

int parts_parse(struct sweep *sweep, const char *text, struct error *error) {
  for (text += strspn(text, " "); *text; text += strspn(text, " ")) {
    size_t length = parse_passage(sweep, text);
    if (!length)
      return error_set(error, "\"parts\": \"%.60s\" does not begin like port>node1:ib0", text);
    text += length;
  }
  return 0;
}
