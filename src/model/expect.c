#include "model/expect.h"

#include "base/parse.h"
#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define LEAST_SECONDS 1e-12
#define MOST_BYTES_PER_SECOND 1e18

/* "GB/s" and "Gb/s" differ eightfold, so the letter case of a lone b decides, and only "GB/s" and
 * "Gb/s" themselves are certain enough. */
static const struct {
  const char *name;
  double factor;
  bool is_latency;
  bool exact_case;
} units[] = {
    {"GB/s", 1e9, false, true},      {"MB/s", 1e6, false, true},
    {"B/s", 1, false, true},         {"Gb/s", 125e6, false, true},
    {"Mb/s", 125e3, false, true},    {"GiB/s", 0x1p30, false, false},
    {"MiB/s", 0x1p20, false, false}, {"Gbit/s", 125e6, false, false},
    {"Mbit/s", 125e3, false, false}, {"ns", 1e-9, true, false},
    {"us", 1e-6, true, false},       {"\xc2\xb5s", 1e-6, true, false},
    {"ms", 1e-3, true, false},       {"s", 1, true, false},
};

static int parse_value(const char *text, struct expectation *item, struct error *error) {
  char *rest;
  char unit[16] = "";
  char more;
  double number = strtod(text, &rest);
  int words = sscanf(rest, "%15s %c", unit, &more);
  /* A bare number is in the metrics' own units, where no rate is as small as a time. */
  if (words < 1 && isfinite(number) && number > 0 && (number < 1 || number >= 1e5)) {
    item->value = number;
    item->is_latency = number < 1;
    return 0;
  }
  for (size_t i = 0; words == 1 && isfinite(number) && number > 0 && i < COUNT_OF(units); i++) {
    if ((units[i].exact_case ? strcmp : strcasecmp)(unit, units[i].name) == 0) {
      item->value = number * units[i].factor;
      item->is_latency = units[i].is_latency;
      return 0;
    }
  }
  return error_set(error, "\"%.64s\" is not a rate or a time such as 50GB/s, 400Gbit/s or 5us",
                   text);
}

int expect_add(struct expectations *expect, const char *text, struct error *error) {
  if (expect->count == EXPECT_MAX)
    return error_set(error, "at most %d are allowed", EXPECT_MAX);
  struct expectation *item = &expect->items[expect->count];
  text += strspn(text, " \t");
  bool has_pattern = strchr(text, '=') || (!isdigit((unsigned char)*text) && strchr(text, ' '));
  size_t length = has_pattern ? strcspn(text, "= \t") : 0;
  if (length >= sizeof item->pattern)
    return error_set(error, "the pattern \"%.64s...\" is too long", text);
  snprintf(item->pattern, sizeof item->pattern, "%.*s", (int)length, text);
  const char *value = text + length + strspn(text + length, "= \t");
  if (parse_value(value, item, error) < 0)
    return -1;
  if (item->value < LEAST_SECONDS || item->value > MOST_BYTES_PER_SECOND)
    return error_set(error, "\"%.64s\" is beyond any link", value);
  expect->count++;
  return 0;
}

static bool matches(const char *pattern, const struct link *link) {
  if (!*pattern)
    return !link->two_way || link->is_latency;
  char name[PART_SIZE + TEST_SIZE];
  int length = snprintf(name, sizeof name, "%s_to_%s/%s", link->src, link->dst, link->test);
  if (strchr(pattern, '/'))
    return fnmatch(pattern, name, FNM_CASEFOLD) == 0;
  if (fnmatch(pattern, link->test, FNM_CASEFOLD) == 0 && strcmp(pattern, "*") != 0)
    return true;
  /* A two-way rate is a sum, so only a pattern that names the test can mean it. */
  name[length - strlen(link->test) - 1] = '\0';
  return (!link->two_way || link->is_latency) && (fnmatch(pattern, name, FNM_CASEFOLD) == 0 ||
                                                  fnmatch(pattern, link->class, FNM_CASEFOLD) == 0);
}

static bool applies(const struct expectation *item, const struct link *link) {
  return item->is_latency == link->is_latency && matches(item->pattern, link);
}

double expect_find(const struct expectations *expect, const struct link *link) {
  for (int i = expect->count - 1; i >= 0; i--)
    if (applies(&expect->items[i], link))
      return expect->items[i].value;
  return 0;
}

uint64_t expect_matches(const struct expectations *expect, const struct link *links, size_t count) {
  uint64_t matched = 0;
  for (int i = 0; i < expect->count; i++)
    for (size_t link = 0; link < count && !(matched >> i & 1); link++)
      matched |= (uint64_t)applies(&expect->items[i], &links[link]) << i;
  return matched;
}

int expect_require_matches(const struct expectations *expect, uint64_t matched,
                           struct error *error) {
  for (int i = 0; i < expect->count; i++) {
    const struct expectation *item = &expect->items[i];
    if (!(matched >> i & 1))
      return error_set(
          error, "Expect: \"%s\" matches nothing: no test, link or class of that name gives a %s",
          *item->pattern ? item->pattern : "*", item->is_latency ? "time" : "rate");
  }
  return 0;
}
