#include "history_record.h"

#include "record_fields.h"

#include <stdlib.h>
#include <string.h>

json_t *verdict_to_json(const struct verdict *verdict) {
  return json_pack("{ss so*}", "verdict", link_state_names[verdict->state], "streak",
                   number(verdict->streak));
}

int verdict_from_json(const json_t *object, struct verdict *verdict, struct error *error) {
  verdict->streak = abs(field_int(object, "streak"));
  if (state_field(object, "verdict", &verdict->state, error) < 0)
    return -1;
  return verdict->state == LINK_SKIPPED ? error_set(error, "\"skipped\" is no verdict") : 0;
}

/* The bits of each float, as eight hexadecimal digits. As JSON numbers these would be a third of
 * the time that a large fabric's state takes to write and read. */
static json_t *floats_to_json(const float *values, int count) {
  char digits[8 * PERIOD_VALUES];
  for (int i = 0; i < 8 * count; i++) {
    uint32_t bits;
    memcpy(&bits, &values[i / 8], sizeof bits);
    digits[i] = "0123456789abcdef"[bits >> (28 - i % 8 * 4) & 15];
  }
  return count ? json_stringn_nocheck(digits, 8 * (size_t)count) : NULL;
}

static int floats_from_text(const char *digits, float *values, int most) {
  int count = 0;
  for (; strnlen(digits, 8) == 8 && count < most; digits += 8) {
    char word[9] = "";
    uint32_t bits = (uint32_t)strtoul(memcpy(word, digits, 8), NULL, 16);
    memcpy(&values[count], &bits, sizeof bits);
    count += is_plausible(values[count]);
  }
  return count;
}

/* A share needs no more than a hundredth of a percent. */
static json_t *share(double value) {
  return number(round(value * 1e4) / 1e4);
}

static void put_samples(json_t *object, const struct healthy_values *samples) {
  put(object, "learned", number_unless(samples->count, samples->recent_count));
  put(object, "recent", floats_to_json(samples->recent, samples->recent_count));
  put(object, "periods", floats_to_json(samples->periods, samples->period_count));
  put(object, "best", floats_to_json(&samples->best, samples->best > 0));
  put(object, "scatter", share(samples->scatter));
}

static void get_samples(const json_t *object, struct healthy_values *samples) {
  samples->recent_count =
      floats_from_text(field_text(object, "recent"), samples->recent, PERIOD_VALUES - 1);
  samples->period_count =
      floats_from_text(field_text(object, "periods"), samples->periods, KEPT_PERIODS);
  if (!floats_from_text(field_text(object, "best"), &samples->best, 1))
    samples->best = 0;
  samples->scatter = (float)share_field(object, "scatter");
  samples->count = samples->recent_count;
  if (samples->period_count && field_int(object, "learned") > 0)
    samples->count = field_int(object, "learned");
}

static void put_dips(json_t *object, const struct dips *dips) {
  put(object, "dip", share(dips->depth));
  put(object, "dip_sweeps", number(dips->sweeps));
  put(object, "dip_declared", flag(dips->is_declared));
  put(object, "had_declared", flag(dips->had_declared));
  put(object, "healthy_dip", share(dips->healthy_depth));
  put(object, "longest_dip", number(dips->longest_sweeps));
  put(object, "quiet_sweeps", number(dips->quiet_sweeps));
}

static void get_dips(const json_t *object, struct dips *dips) {
  dips->depth = (float)share_field(object, "dip");
  dips->sweeps = field_int(object, "dip_sweeps");
  dips->is_declared = field_flag(object, "dip_declared");
  dips->had_declared = field_flag(object, "had_declared");
  dips->healthy_depth = (float)share_field(object, "healthy_dip");
  dips->longest_sweeps = field_int(object, "longest_dip");
  dips->quiet_sweeps = field_int(object, "quiet_sweeps");
}

json_t *history_to_json(const struct link *link) {
  const struct history *history = &link->history;
  struct reading shown = link->reading.outcome == LINK_OK ? link->reading : (struct reading){0};
  json_t *object = verdict_to_json(&history->verdict);
  put(object, "value", number_unless(seven_digits(history->value), seven_digits(shown.value)));
  put(object, "measured", number_unless(history->measured_wall_seconds, shown.wall_seconds));
  put(object, "planned", number(history->planned_wall_seconds));
  put(object, "expected", shown.value ? NULL : rounded(history->expected));
  put(object, "expected_from", text(history->expected_from));
  put(object, "margin", share(history->margin));
  put(object, "siblings", rounded(history->siblings));
  put(object, "baseline", rounded(history->baseline));
  put(object, "software", text(history->software));
  put(object, "accepted", flag(history->accepted));
  put(object, "inconclusive", flag(history->inconclusive));
  put(object, "retired", flag(link->retired));
  put(object, "blamed", text(history->blamed));
  put(object, "alibis", number(history->alibis));
  put_samples(object, &history->samples);
  put_dips(object, &history->dips);
  return object;
}

int history_from_json(const json_t *record, struct link *link, struct error *error) {
  const json_t *object = json_object_get(record, "history");
  struct history *history = &link->history;
  bool is_measured = link->reading.outcome == LINK_OK;
  history->value = link->reading.value;
  if (json_object_get(object, "value"))
    history->value = plausible_field(object, "value");
  history->measured_wall_seconds = field_number(object, "measured");
  if (is_measured && !json_object_get(object, "measured"))
    history->measured_wall_seconds = link->reading.wall_seconds;
  history->planned_wall_seconds = field_number(object, "planned");
  history->expected = plausible_field(is_measured ? record : object, "expected");
  history->margin = share_field(object, "margin");
  history->siblings = plausible_field(object, "siblings");
  history->baseline = plausible_field(object, "baseline");
  history->accepted = field_flag(object, "accepted");
  history->inconclusive = field_flag(object, "inconclusive");
  history->alibis = (uint32_t)json_integer_value(json_object_get(object, "alibis"));
  link->retired = field_flag(object, "retired");
  COPY_FIELD(history->expected_from, object, "expected_from");
  COPY_FIELD(history->software, object, "software");
  COPY_FIELD(history->blamed, object, "blamed");
  if (history->baseline)
    get_samples(object, &history->samples);
  get_dips(object, &history->dips);
  return verdict_from_json(object, &history->verdict, error);
}
