#include "launch/hosts.h"

#include "base/name_map.h"
#include "base/text.h"
#include "model/part_names.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Of a label that is too long, so much of each end is kept around a hash of the whole. */
#define KEPT_LETTERS 12
#define HASH_MASK 0xffffff

static size_t first_length(const char *name) {
  struct in_addr address;
  return inet_pton(AF_INET, name, &address) == 1 ? strlen(name) : strcspn(name, ".");
}

struct host_key hosts_key(const char *name, size_t length) {
  struct host_key key;
  snprintf(key.text, sizeof key.text, "%.*s", (int)length, name);
  for (char *letter = key.text; *letter; letter++)
    *letter = (char)tolower((unsigned char)*letter);
  return key;
}

void hosts_shorten(const char *text, char label[ENDPOINT_SIZE]) {
  size_t length = strlen(text);
  char shorter[ENDPOINT_SIZE];
  snprintf(shorter, sizeof shorter, "%.*s-%06x-%s", KEPT_LETTERS, text,
           (unsigned)text_digest(0, text, length) & HASH_MASK,
           text + (length > KEPT_LETTERS ? length - KEPT_LETTERS : 0));
  if (strlen(shorter) < length)
    text = shorter;
  if (text != label)
    text_copy(label, ENDPOINT_SIZE, text);
}

int hosts_label_of_key(const struct host_key *key, char label[ENDPOINT_SIZE], struct error *error) {
  if (strlen(key->text) < ENDPOINT_SIZE)
    text_copy(label, ENDPOINT_SIZE, key->text);
  else
    hosts_shorten(key->text, label);
  bool ambiguous = strcmp(label, ENDPOINT_ALL) == 0 || strcmp(label, ENDPOINT_HOST) == 0;
  if (ambiguous || !part_is_plain(label))
    return error_set(error, "\"%s\" would make the names of links ambiguous", key->text);
  return 0;
}

int hosts_label(const char *name, char label[ENDPOINT_SIZE], struct error *error) {
  struct host_key key = hosts_key(name, first_length(name));
  return hosts_label_of_key(&key, label, error);
}

static const char *name_at(const json_t *names, size_t index) {
  return json_string_value(json_array_get(names, index));
}

/* Names that differ only in a last word, as n1.ib and n1.eth do, stand for one machine. */
static bool can_lengthen(const char *rest) {
  return *rest && strpbrk(rest + 1, ".0123456789");
}

/* Takes one more part of each name that is not yet told apart. Returns how many there were. */
static int lengthen_alike(const json_t *names, size_t *lengths, struct error *error) {
  json_t *counts = json_object();
  for (size_t i = 0; i < json_array_size(names); i++) {
    struct host_key key = hosts_key(name_at(names, i), lengths[i]);
    name_map_put(counts, key.text, name_map_get(counts, key.text) < 0 ? 1 : 2);
  }
  int alike = 0;
  for (size_t i = 0; alike >= 0 && i < json_array_size(names); i++) {
    const char *name = name_at(names, i);
    struct host_key key = hosts_key(name, lengths[i]);
    if (name_map_get(counts, key.text) < 2)
      continue;
    if (can_lengthen(name + lengths[i])) {
      lengths[i] += 1 + strcspn(name + lengths[i] + 1, ".");
      alike++;
    } else {
      alike = error_set(error, "has %s twice; RanksPerHost gives a host several ranks", key.text);
    }
  }
  json_decref(counts);
  return alike;
}

size_t *hosts_distinct_lengths(const json_t *names, struct error *error) {
  size_t *lengths = calloc(json_array_size(names), sizeof *lengths);
  if (!lengths) {
    error_format(error, "out of memory");
    return NULL;
  }
  for (size_t i = 0; i < json_array_size(names); i++)
    lengths[i] = first_length(name_at(names, i));
  int alike;
  do
    alike = lengthen_alike(names, lengths, error);
  while (alike > 0);
  if (alike == 0)
    return lengths;
  free(lengths);
  return NULL;
}
