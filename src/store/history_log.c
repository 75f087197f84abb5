/* The history file. docs/status.md gives its format. */
#include "history_log.h"

#include "base/array.h"
#include "base/fields.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#define VERSION 1
#define DAY_DIGITS 12
#define MAX_LINE_BYTES 8192
/* Rates are stored as logarithms, in steps of 0.07%. */
#define STEPS_PER_DOUBLING 1024

static const char hexadecimal[] = "0123456789abcdef";

void history_clear(struct history_log *log) {
  free(log->series);
  free(log->episodes);
  *log = (struct history_log){0};
}

static void copy_printable(char *field, size_t size, const char *text) {
  text_copy(field, size, text);
  text_make_printable(field);
}

struct series *history_add_series(struct history_log *log, const char *part, const char *medium,
                                  struct error *error) {
  struct series *all = array_with_room(log->series, log->series_count, sizeof *all);
  if (!all) {
    error_format(error, "out of memory");
    return NULL;
  }
  log->series = all;
  struct series *series = memset(&all[log->series_count++], 0, sizeof *all);
  copy_printable(series->part, sizeof series->part, part);
  copy_printable(series->medium, sizeof series->medium, medium);
  return series;
}

struct episode *history_add_episode(struct history_log *log, const char *blame,
                                    struct error *error) {
  struct episode *all = array_with_room(log->episodes, log->episode_count, sizeof *all);
  if (!all) {
    error_format(error, "out of memory");
    return NULL;
  }
  log->episodes = all;
  struct episode *episode = memset(&all[log->episode_count++], 0, sizeof *all);
  copy_printable(episode->blame, sizeof episode->blame, blame);
  return episode;
}

static void encode_day(const struct day *day, char digits[DAY_DIGITS]) {
  double steps = day->bytes_per_second > 1 ? log2(day->bytes_per_second) * STEPS_PER_DOUBLING : 0;
  uint64_t bits = (uint64_t)day->number << 32 | (uint64_t)day->level_percent << 24 |
                  (uint64_t)day->lowest_percent << 16 | (uint64_t)fmin(round(steps), UINT16_MAX);
  for (int i = DAY_DIGITS - 1; i >= 0; i--, bits >>= 4)
    digits[i] = hexadecimal[bits & 15];
}

static struct day decode_day(const char digits[DAY_DIGITS]) {
  uint64_t bits = 0;
  for (int i = 0; i < DAY_DIGITS; i++)
    bits = bits << 4 | (digits[i] <= '9' ? digits[i] - '0' : digits[i] - 'a' + 10);
  float steps = (uint16_t)bits;
  return (struct day){.number = (uint16_t)(bits >> 32),
                      .level_percent = (uint8_t)(bits >> 24),
                      .lowest_percent = (uint8_t)(bits >> 16),
                      .bytes_per_second = steps ? exp2f(steps / STEPS_PER_DOUBLING) : 0};
}

static int read_series(const json_t *record, struct history_log *log, struct error *error) {
  const char *digits = field_text(record, "days");
  size_t count = strspn(digits, hexadecimal) / DAY_DIGITS;
  if (!count || log->series_count == MAX_SERIES)
    return 0;
  struct series *series =
      history_add_series(log, field_text(record, "part"), field_text(record, "medium"), error);
  if (!series)
    return -1;
  for (size_t i = 0; i < count && i < HISTORY_DAYS; i++)
    series->days[series->day_count++] = decode_day(digits + i * DAY_DIGITS);
  series->sweeps = abs(field_int(record, "sweeps"));
  series->level_sum = field_number(record, "level_sum");
  series->rate_sum = field_number(record, "rate_sum");
  return 0;
}

static int read_episode(const json_t *record, struct history_log *log, struct error *error) {
  if (log->episode_count == MAX_EPISODES)
    return 0;
  struct episode *episode = history_add_episode(log, field_text(record, "part"), error);
  if (!episode)
    return -1;
  copy_printable(episode->message, sizeof episode->message, field_text(record, "message"));
  copy_printable(episode->ending, sizeof episode->ending, field_text(record, "ending"));
  episode->is_warning = field_flag(record, "warning");
  episode->has_cause = field_flag(record, "has_cause");
  episode->since_wall_seconds = field_number(record, "since");
  episode->until_wall_seconds = field_number(record, "until");
  return 0;
}

static int read_record(const json_t *record, const char *part, struct history_log *log,
                       struct error *error) {
  const char *kind = field_text(record, "kind");
  const char *whose = field_text(record, "part");
  if (strcmp(kind, "history") == 0 && field_int(record, "version") > VERSION)
    return error_set(error, "it is from a later release");
  if (strcmp(kind, "days") == 0 && (!part || strcmp(whose, part) == 0))
    return read_series(record, log, error);
  if (strcmp(kind, "episode") == 0 && (!part || part_concerns(whose, part)))
    return read_episode(record, log, error);
  return 0;
}

static int read_lines(FILE *file, const char *part, struct history_log *log, struct error *error) {
  char line[MAX_LINE_BYTES];
  int status = 0;
  for (bool is_head = true; status == 0 && fgets(line, sizeof line, file); is_head = false) {
    if (part && !is_head && !strstr(line, part))
      continue;
    json_t *record = json_loads(line, 0, NULL);
    status = read_record(record, part, log, error);
    json_decref(record);
  }
  return ferror(file) ? error_from_errno(error, "cannot read it") : status;
}

int history_load(struct state_folder *folder, const char *state_name, const char *part,
                 struct history_log *log, struct error *error) {
  char name[NAME_MAX + 1];
  snprintf(name, sizeof name, "%s.history", state_name);
  FILE *file = state_folder_read(folder, name);
  if (!file)
    return errno == ENOENT ? 0 : error_from_errno(error, "cannot open %s", name);
  int status = read_lines(file, part, log, error);
  fclose(file);
  return status < 0 ? error_prefix(error, "%s is left as it is", name) : 0;
}

static void write_record(FILE *file, json_t *record) {
  json_dumpf(record, file, JSON_COMPACT | JSON_REAL_PRECISION(13));
  putc('\n', file);
  json_decref(record);
}

static json_t *series_json(const struct series *series) {
  char digits[HISTORY_DAYS * DAY_DIGITS + 1] = "";
  for (int i = 0; i < series->day_count; i++)
    encode_day(&series->days[i], digits + i * DAY_DIGITS);
  return json_pack("{ss ss ss si sf sf ss}", "kind", "days", "part", series->part, "medium",
                   series->medium, "sweeps", series->sweeps, "level_sum", series->level_sum,
                   "rate_sum", series->rate_sum, "days", digits);
}

static json_t *episode_json(const struct episode *episode) {
  return json_pack("{ss ss sb sb sf sf ss ss}", "kind", "episode", "part", episode->blame,
                   "warning", episode->is_warning, "has_cause", episode->has_cause, "since",
                   episode->since_wall_seconds, "until", episode->until_wall_seconds, "ending",
                   episode->ending, "message", episode->message);
}

static void write_log(FILE *file, const void *context) {
  const struct history_log *log = context;
  write_record(file, json_pack("{ss si}", "kind", "history", "version", VERSION));
  for (size_t i = 0; i < log->episode_count; i++)
    write_record(file, episode_json(&log->episodes[i]));
  for (size_t i = 0; i < log->series_count; i++)
    write_record(file, series_json(&log->series[i]));
}

int history_save(struct state_folder *folder, const char *state_name, const struct history_log *log,
                 struct error *error) {
  char name[NAME_MAX + 1];
  snprintf(name, sizeof name, "%s.history", state_name);
  return state_folder_write(folder, name, write_log, log, error) == WRITE_FAILED ? -1 : 0;
}
