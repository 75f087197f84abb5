#include "model/part_names.h"

#include "base/text.h"

#include <string.h>

#define PART_TO "_to_"
#define PART_AND "_and_"

static const char *const tie_joints[] = {PART_TIE, NULL};
static const char *const end_joints[] = {PART_TO, PART_AND, NULL};
static const char *const all_joints[] = {PART_TIE, PART_TO, PART_AND, NULL};

/* It runs for every link of a large fabric, where snprintf() would be a tenth of the judge's time.
 */
static struct part_name join(const char *first, const char *joint, const char *second) {
  struct part_name name;
  char *end = mempcpy(name.text, first, strnlen(first, ENDPOINT_SIZE - 1));
  end = mempcpy(stpcpy(end, joint), second, strnlen(second, ENDPOINT_SIZE - 1));
  *end = '\0';
  return name;
}

struct part_name part_link_name(const char *from, const char *to) {
  return join(from, PART_TO, to);
}

struct part_name part_pair_name(const char *a, const char *b) {
  return strverscmp(a, b) < 0 ? join(a, PART_AND, b) : join(b, PART_AND, a);
}

/* Takes the name up to the first of these joints. `*rest` is NULL after the last. */
static bool take_until(const char **rest, const char *const *joints, struct part_name *name) {
  const char *start = *rest;
  if (!start)
    return false;
  size_t length = strlen(start);
  *rest = NULL;
  for (; *joints; joints++) {
    const char *joint = strstr(start, *joints);
    if (joint && (size_t)(joint - start) < length) {
      length = (size_t)(joint - start);
      *rest = joint + strlen(*joints);
    }
  }
  text_copy(name->text, length < PART_SIZE ? length + 1 : PART_SIZE, start);
  return true;
}

bool part_next_choice(const char **rest, struct part_name *choice) {
  return take_until(rest, tie_joints, choice);
}

bool part_next_plain_name(const char **rest, struct part_name *name) {
  return take_until(rest, all_joints, name);
}

bool part_ends(const char *name, struct part_name ends[2]) {
  return take_until(&name, end_joints, &ends[0]) && part_next_plain_name(&name, &ends[1]);
}

bool part_is_plain(const char *name) {
  struct part_name first;
  part_next_plain_name(&name, &first);
  return !name;
}

bool part_is_tie(const char *name) {
  return strstr(name, PART_TIE);
}

bool part_is_among(const char *part, const char *blame) {
  bool found = strcmp(part, blame) == 0;
  for (struct part_name choice; !found && part_next_choice(&blame, &choice);)
    found = strcmp(part, choice.text) == 0;
  return found;
}

static bool is_or_is_inside(const char *plain_name, const char *part) {
  size_t length = strlen(part);
  return text_starts_with(plain_name, part) && (!plain_name[length] || plain_name[length] == ':');
}

bool part_concerns(const char *blame, const char *part) {
  bool found = part_is_among(part, blame);
  for (struct part_name name; !found && part_next_plain_name(&blame, &name);)
    found = is_or_is_inside(name.text, part);
  return found;
}

struct part_name part_device(const char *plain_name) {
  struct part_name device;
  TEXT_COPY(device.text, plain_name);
  device.text[strcspn(device.text, ":")] = '\0';
  return device;
}
