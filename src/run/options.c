#include "run/options.h"

#include "base/parse.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SEPARATORS ", \t\r\n"

int option_boolean(const struct option_spec *spec, const char *text, void *field,
                   struct error *error) {
  (void)spec;
  return parse_boolean(text, field, error);
}

int option_integer(const struct option_spec *spec, const char *text, void *field,
                   struct error *error) {
  int64_t value;
  if (parse_integer(text, (int64_t)spec->min, (int64_t)spec->max, &value, error) < 0)
    return -1;
  *(int *)field = (int)value;
  return 0;
}

int option_number(const struct option_spec *spec, const char *text, void *field,
                  struct error *error) {
  return parse_number(text, spec->min, spec->max, field, error);
}

int option_seconds(const struct option_spec *spec, const char *text, void *field,
                   struct error *error) {
  return parse_seconds(text, spec->min, spec->max, field, error);
}

int option_bytes(const struct option_spec *spec, const char *text, void *field,
                 struct error *error) {
  return parse_bytes(text, (int64_t)spec->min, (int64_t)spec->max, field, error);
}

int option_text(const struct option_spec *spec, const char *text, void *field,
                struct error *error) {
  (void)spec;
  if (!*text)
    return error_set(error, "is empty");
  *(const char **)field = text;
  return 0;
}

int option_texts(const struct option_spec *spec, const char *text, void *field,
                 struct error *error) {
  (void)spec;
  struct option_texts *texts = field;
  if (texts->count == OPTION_MAX_TEXTS)
    return error_set(error, "takes at most %d values", OPTION_MAX_TEXTS);
  texts->items[texts->count++] = text;
  return 0;
}

int option_choice(const struct option_spec *spec, const char *text, void *field,
                  struct error *error) {
  int index = parse_choice(text, spec->choices, error);
  if (index < 0)
    return -1;
  *(int *)field = index;
  return 0;
}

typedef int word_parser(const struct option_spec *spec, char *word, uint64_t *bits,
                        struct error *error);

static int each_word(const struct option_spec *spec, const char *text, uint64_t *bits,
                     word_parser *parse, struct error *error) {
  text += strspn(text, SEPARATORS);
  if (!*text)
    return error_set(error, "is empty");
  while (*text) {
    char word[72];
    size_t length = strcspn(text, SEPARATORS);
    snprintf(word, sizeof word, "%.*s", (int)length, text);
    if (parse(spec, word, bits, error) < 0)
      return -1;
    text += length + strspn(text + length, SEPARATORS);
  }
  return 0;
}

static int add_choice(const struct option_spec *spec, char *word, uint64_t *bits,
                      struct error *error) {
  if (strcasecmp(word, "all") == 0) {
    for (int i = 0; spec->choices[i]; i++)
      *bits |= UINT64_C(1) << i;
    return 0;
  }
  int index = parse_choice(word, spec->choices, error);
  if (index < 0)
    return -1;
  *bits |= UINT64_C(1) << index;
  return 0;
}

int option_choices(const struct option_spec *spec, const char *text, void *field,
                   struct error *error) {
  return each_word(spec, text, field, add_choice, error);
}

static int add_range(const struct option_spec *spec, char *word, uint64_t *bits,
                     struct error *error) {
  /* A user who has seen "gpu3" in the output may well type that. */
  if (strncasecmp(word, "gpu", 3) == 0 && isdigit((unsigned char)word[3]))
    word += 3;
  char *dash = strchr(word + 1, '-');
  if (dash)
    *dash = '\0';
  int64_t first, last;
  if (parse_integer(word, 0, (int64_t)spec->max, &first, error) < 0 ||
      parse_integer(dash ? dash + 1 : word, first, (int64_t)spec->max, &last, error) < 0)
    return -1;
  for (; first <= last; first++)
    *bits |= UINT64_C(1) << first;
  return 0;
}

int option_indices(const struct option_spec *spec, const char *text, void *field,
                   struct error *error) {
  return each_word(spec, text, field, add_range, error);
}

struct option_name option_flag_name(const struct option_spec *spec) {
  struct option_name name = {""};
  for (const char *letter = spec->key; *letter; letter++)
    TEXT_APPEND(name.text, isupper(*letter) ? "-" : "", "%c", tolower(*letter));
  return name;
}
