/* Each part's level in one sweep, added to its day. */
#include "history_log.h"

#include "base/array.h"
#include "base/name_map.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* In a sweep of more links, a part narrower than a device is followed only once it is blamed. */
#define MAX_LINKS_IN_DETAIL 1024
/* The rest of MAX_SERIES is kept for parts that are blamed. */
#define MAX_HEALTHY_SERIES 10000

struct key {
  char text[PART_SIZE + MEDIUM_SIZE + TEST_SIZE + 8];
};

/* The best link of a series in one way and method. */
struct best {
  size_t series;
  const struct link *link;
  double ratio;
};

struct tally {
  struct history_log *log;
  const struct sweep *sweep;
  json_t *series_by_key, *best_by_key;
  struct best *bests;
  size_t best_count;
};

static struct key series_key(const char *part, const char *medium) {
  struct key key;
  snprintf(key.text, sizeof key.text, "%s\t%s", part, medium);
  return key;
}

/* A low reading beside other traffic is only a lower bound, and a level needs a reference. */
static bool tells_a_level(const struct link *link) {
  if (!link->tried || link->is_latency)
    return false;
  return link_is_broken(link) ||
         (link->reading.outcome == LINK_OK && !link->history.inconclusive && link_ratio(link));
}

static double ratio_of(const struct link *link) {
  return link_is_broken(link) ? 0 : link_ratio(link);
}

static int keep_if_best(struct tally *tally, const char *key, struct best candidate,
                        struct error *error) {
  long index = name_map_get(tally->best_by_key, key);
  if (index >= 0 && tally->bests) {
    if (candidate.ratio > tally->bests[index].ratio)
      tally->bests[index] = candidate;
    return 0;
  }
  struct best *bests = array_with_room(tally->bests, tally->best_count, sizeof *bests);
  if (!bests)
    return error_no_memory(error);
  tally->bests = bests;
  bests[tally->best_count] = candidate;
  name_map_put(tally->best_by_key, key, tally->best_count++);
  return 0;
}

/* Counts `link` towards `part`. A series is begun for it if there are fewer than `room`. */
static int count(struct tally *tally, const struct link *link, const char *part, enum part_way way,
                 size_t room, struct error *error) {
  struct key key = series_key(part, link->medium);
  long series = name_map_get(tally->series_by_key, key.text);
  if (series < 0) {
    if (tally->log->series_count >= room)
      return 0;
    series = (long)tally->log->series_count;
    if (!history_add_series(tally->log, part, link->medium, error))
      return -1;
    name_map_put(tally->series_by_key, key.text, series);
  }
  TEXT_APPEND(key.text, "\t", "%d%s", way, link_method(link));
  return keep_if_best(tally, key.text, (struct best){series, link, ratio_of(link)}, error);
}

static int count_link(struct tally *tally, const struct link *link, struct error *error) {
  const struct sweep *sweep = tally->sweep;
  /* A link that is low through one part's fault says nothing of the others on its path. */
  if (*link->history.blamed && verdict_is_bad(&link->history.verdict))
    return count(tally, link, link->history.blamed, WAY_AFFECTED, MAX_SERIES, error);

  size_t narrow_room = sweep->link_count <= MAX_LINKS_IN_DETAIL ? MAX_HEALTHY_SERIES : 0;
  const struct passage *passages = link_passages(sweep, link);
  for (size_t i = 0; i < link->passage_count; i++) {
    const struct part *part = &sweep->parts[passages[i].part];
    size_t room = part->type >= PART_DEVICE ? MAX_HEALTHY_SERIES : narrow_room;
    if (passages[i].way != WAY_AFFECTED &&
        count(tally, link, part->name, passages[i].way, room, error) < 0)
      return -1;
  }
  if (!link->own_parts)
    return 0;
  size_t own_room = link->rotates ? 0 : narrow_room;
  enum part_way way = strcmp(link->src, link->dst) < 0 ? WAY_OUT : WAY_IN;
  if (count(tally, link, part_link_name(link->src, link->dst).text, way, own_room, error) < 0)
    return -1;
  return count(tally, link, part_pair_name(link->src, link->dst).text, way, own_room, error);
}

static uint8_t percent(double ratio) {
  return (uint8_t)fmax(0, fmin(round(100 * ratio), UINT8_MAX));
}

/* Days are kept by count and not by age, so that a clock which jumps erases none. */
static struct day *day_for(struct series *series, uint16_t number) {
  if (series->day_count && series->days[series->day_count - 1].number == number)
    return &series->days[series->day_count - 1];
  if (series->day_count == HISTORY_DAYS)
    memmove(series->days, series->days + 1, --series->day_count * sizeof *series->days);
  series->sweeps = 0;
  series->level_sum = series->rate_sum = 0;
  series->days[series->day_count] = (struct day){.number = number, .lowest_percent = UINT8_MAX};
  return &series->days[series->day_count++];
}

static uint16_t day_number(const struct sweep *sweep) {
  return (uint16_t)fmax(0, fmin(sweep->wall_seconds / DAY_SECONDS, UINT16_MAX));
}

struct series_level {
  const struct best *lowest;
  const struct best *quoted; /* for the rate */
};

static void add_to_day(struct series *series, uint16_t number, const struct series_level *level) {
  struct day *day = day_for(series, number);
  series->sweeps++;
  series->level_sum += level->lowest->ratio;
  series->rate_sum += level->quoted->link->reading.value;
  day->level_percent = percent(series->level_sum / series->sweeps);
  day->lowest_percent = (uint8_t)fmin(day->lowest_percent, percent(level->lowest->ratio));
  day->bytes_per_second = (float)(series->rate_sum / series->sweeps);
}

/* A two-way rate is a sum, so a one-way rate is quoted if there is one. Among near equals it is
 * the first, so that the same link is quoted from day to day. */
static bool is_more_telling(const struct best *a, const struct best *b) {
  if (a->link->two_way != b->link->two_way)
    return b->link->two_way;
  return a->ratio < b->ratio - 0.05;
}

static int add_to_days(const struct tally *tally, struct error *error) {
  struct series_level *levels = calloc(tally->log->series_count + 1, sizeof *levels);
  if (!levels)
    return error_no_memory(error);
  for (size_t i = 0; i < tally->best_count; i++) {
    const struct best *best = &tally->bests[i];
    struct series_level *level = &levels[best->series];
    if (!level->lowest || best->ratio < level->lowest->ratio)
      level->lowest = best;
    if (!level->quoted || is_more_telling(best, level->quoted))
      level->quoted = best;
  }
  for (size_t i = 0; i < tally->log->series_count; i++)
    if (levels[i].lowest && levels[i].quoted)
      add_to_day(&tally->log->series[i], day_number(tally->sweep), &levels[i]);
  free(levels);
  return 0;
}

/* Makes room, in a full log, by forgetting the parts that have not been seen for months. */
static void forget_old_series(struct history_log *log, uint16_t today) {
  if (log->series_count < MAX_HEALTHY_SERIES)
    return;
  size_t kept = 0;
  for (size_t i = 0; i < log->series_count; i++) {
    const struct series *series = &log->series[i];
    if (series->days[series->day_count - 1].number + HISTORY_DAYS > today)
      memmove(&log->series[kept++], series, sizeof *series);
  }
  log->series_count = kept;
}

int history_add_levels(struct history_log *log, const struct sweep *sweep, struct error *error) {
  forget_old_series(log, day_number(sweep));
  struct tally tally = {log, sweep, .series_by_key = json_object(), .best_by_key = json_object()};
  for (size_t i = 0; i < log->series_count; i++)
    name_map_put(tally.series_by_key, series_key(log->series[i].part, log->series[i].medium).text,
                 i);
  int status = 0;
  for (size_t i = 0; i < sweep->link_count && status == 0; i++)
    if (tells_a_level(&sweep->links[i]))
      status = count_link(&tally, &sweep->links[i], error);
  if (status == 0)
    status = add_to_days(&tally, error);
  json_decref(tally.series_by_key);
  json_decref(tally.best_by_key);
  free(tally.bests);
  return status;
}
