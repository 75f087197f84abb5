#include "block_settings.h"

#include "base/fields.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define NOTE "rules"

struct digest {
  char text[24];
};

/* A variable may hold a secret, so only a digest is stored. Their order does not matter. */
static struct digest environment_digest(const struct option_texts *environment) {
  uint64_t sum = 0;
  for (int i = 0; i < environment->count; i++)
    sum += text_digest(0, environment->items[i], strlen(environment->items[i]));
  struct digest digest;
  snprintf(digest.text, sizeof digest.text, "%016" PRIx64, sum);
  return digest;
}

static json_t *settings_json(const struct sweep_options *options) {
  json_t *expect = json_array();
  for (int i = 0; i < options->rules.expect.count; i++) {
    const struct expectation *item = &options->rules.expect.items[i];
    json_array_append_new(expect, json_pack("{ss sb sf}", "pattern", item->pattern, "latency",
                                            item->is_latency, "value", item->value));
  }
  return json_pack("{sf sb so ss}", "drop_percent", options->rules.drop_percent,
                   "gives_drop_percent", options->rules.gives_drop_percent, "expect", expect,
                   "environment", environment_digest(&options->environment).text);
}

static struct expectation stored_expectation(const json_t *expect, size_t index) {
  const json_t *stored = json_array_get(expect, index);
  struct expectation item = {.is_latency = field_flag(stored, "latency"),
                             .value = field_number(stored, "value")};
  TEXT_COPY(item.pattern, field_text(stored, "pattern"));
  return item;
}

/* Storing a number has rounded it. */
static bool are_close(double a, double b) {
  return fabs(a - b) <= 1e-9 * fabs(a);
}

static bool expects_the_same(const struct expectations *own, const json_t *expect) {
  for (int i = 0; i < own->count; i++) {
    struct expectation item = stored_expectation(expect, i);
    if (strcmp(item.pattern, own->items[i].pattern) != 0 ||
        !are_close(item.value, own->items[i].value))
      return false;
  }
  return (size_t)own->count == json_array_size(expect);
}

static const char *first_difference(const struct sweep_options *options, const json_t *shared) {
  const char *environment = field_text(shared, "environment");
  if (options->rules.gives_drop_percent &&
      !are_close(options->rules.drop_percent, field_number(shared, "drop_percent")))
    return "DropPercent";
  if (options->rules.expect.count &&
      !expects_the_same(&options->rules.expect, json_object_get(shared, "expect")))
    return "Expect";
  if (options->environment.count && *environment &&
      strcmp(environment, environment_digest(&options->environment).text) != 0)
    return "Environment";
  return NULL;
}

static void take_the_rest(struct sweep_options *options, const json_t *shared) {
  if (!options->rules.gives_drop_percent && field_number(shared, "drop_percent") > 0) {
    options->rules.drop_percent = field_number(shared, "drop_percent");
    options->rules.gives_drop_percent = field_flag(shared, "gives_drop_percent");
  }
  if (options->rules.expect.count)
    return;
  const json_t *expect = json_object_get(shared, "expect");
  for (size_t i = 0; i < json_array_size(expect) && i < EXPECT_MAX; i++)
    options->rules.expect.items[options->rules.expect.count++] = stored_expectation(expect, i);
}

const char *block_settings_reconcile(struct sweep_options *options, json_t *notes) {
  if (options->plugin)
    json_object_set_new(notes, NOTE, settings_json(options));
  const json_t *shared = json_object_get(notes, NOTE);
  if (options->plugin || !shared)
    return NULL;
  const char *difference = first_difference(options, shared);
  take_the_rest(options, shared);
  return difference;
}

bool block_settings_exist(const json_t *notes) {
  return json_object_get(notes, NOTE);
}
