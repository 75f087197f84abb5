#include "verdict/judge.h"

#include "base/name_map.h"
#include "base/text.h"
#include "references.h"
#include "verdict/baseline.h"
#include "verdict/blame.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TRUNK_HITS 3
#define MODERATE_SHIFT_SHARE 0.6
#define SMALL_SHIFT_SHARE 0.75
#define MANY_LINKS 8
#define SHIFT_WARNING_SECONDS (7 * 86400.0)

size_t *judge_low_links(const struct sweep *sweep, const struct rules *rules, size_t *count,
                        struct error *error) {
  struct assessment *assessments = references_assess(sweep, rules, error);
  size_t *indices = assessments ? calloc(sweep->link_count + 1, sizeof *indices) : NULL;
  if (!indices)
    error_format(error, "out of memory");
  *count = 0;
  for (size_t i = 0; indices && i < sweep->link_count; i++)
    if (assessments[i].is_low)
      indices[(*count)++] = i;
  free(assessments);
  return indices;
}

static bool has_new_software(const struct sweep *sweep, const struct link *link) {
  const struct history *history = &link->history;
  return link_was_measured(link) && !link->reading.beside_traffic && history->baseline &&
         !verdict_is_in_doubt(&history->verdict) && *history->software && *sweep->software &&
         strcmp(history->software, sweep->software) != 0;
}

static bool has_shifted(const struct sweep *sweep, const struct link *link,
                        const struct assessment *assessment, double least_share) {
  if (!has_new_software(sweep, link) || !assessment->below_baseline || assessment->below_siblings ||
      assessment->below_design)
    return false;
  double share = link_share(link, link->reading.value, link->history.baseline);
  return (link->is_latency ? sqrt(share) : share) >= least_share;
}

static struct check *shift_warning(struct sweep *sweep, struct error *error) {
  for (size_t i = 0; i < sweep->check_count; i++)
    if (strcmp(sweep->checks[i].name, "shift") == 0)
      return &sweep->checks[i];
  char part[sizeof sweep->software] = "software";
  sscanf(sweep->software, "%31s", part);
  return sweep_add_check(sweep, part, "shift", LINK_UNKNOWN, NULL, error);
}

/* New software comes with a reboot, which is also when links retrain. So only a moderate fall of
 * most links, or a small one of many, is put down to it. Returns how many are learned afresh. */
static int follow_shift(struct sweep *sweep, const struct assessment *assessments,
                        struct error *error) {
  size_t steady = 0, moderate = 0, small = 0;
  for (size_t i = 0; i < sweep->link_count; i++) {
    const struct link *link = &sweep->links[i];
    steady += has_new_software(sweep, link) && !link->is_latency && !link->noise;
    moderate += has_shifted(sweep, link, &assessments[i], MODERATE_SHIFT_SHARE);
    small += has_shifted(sweep, link, &assessments[i], SMALL_SHIFT_SHARE);
  }
  bool most = 2 * moderate > steady;
  if (!most && small < MANY_LINKS)
    return 0;
  int count = 0;
  double share_sum = 0;
  const char *earlier_software = "";
  for (size_t i = 0; i < sweep->link_count; i++) {
    struct link *link = &sweep->links[i];
    if (!has_shifted(sweep, link, &assessments[i], most ? MODERATE_SHIFT_SHARE : SMALL_SHIFT_SHARE))
      continue;
    count++;
    share_sum += link_share(link, link->reading.value, link->history.baseline);
    earlier_software = link->history.software;
    baseline_forget(link);
  }
  struct check *check = shift_warning(sweep, error);
  if (!check)
    return -1;
  snprintf(check->message, sizeof check->message,
           "%d readings fell alike, to %.0f%% of their baselines, with the change from %s to %s",
           count, 100 * share_sum / count, earlier_software, sweep->software);
  check->is_warning = true;
  check->verdict.state = LINK_DEGRADED;
  check->expires_wall_seconds = sweep->wall_seconds + SHIFT_WARNING_SECONDS;
  return count;
}

static int hits_for(const struct link *link, const struct rules *rules) {
  return link->crosses_trunk ? TRUNK_HITS : rules->hits;
}

static void judge_value(struct link *link, const struct assessment *assessment,
                        const struct rules *rules) {
  struct history *history = &link->history;
  const struct reading *reading = &link->reading;
  bool low = assessment->is_low;
  history->value = reading->value;
  history->is_like_the_rest = history->shares_a_fault = false;
  history->measured_wall_seconds = reading->wall_seconds;
  history->siblings = assessment->siblings;
  history->margin = assessment->margin;
  history->expected = assessment->expected ? assessment->expected : reading->value;
  TEXT_COPY(history->expected_from, assessment->expected ? assessment->expected_from : "baseline");
  history->is_only_unlike =
      low && link->loose_siblings && !assessment->below_baseline && !assessment->below_design;
  /* Traffic on a trunk lasts longer than the wait for a sweep that was brought forward. */
  history->inconclusive =
      low && (reading->beside_traffic || (link->crosses_trunk && rules->follow_up));
  if (history->inconclusive)
    return;
  verdict_count(&history->verdict, low ? LINK_DEGRADED : LINK_OK,
                low ? hits_for(link, rules) : rules->hits);
  if (!low && !reading->beside_traffic)
    history->accepted &= assessment->below_siblings || assessment->below_design;
}

static void judge_check(struct sweep *sweep, struct check *check, int hits) {
  if (check->expires_wall_seconds && sweep->wall_seconds > check->expires_wall_seconds)
    check->verdict.state = LINK_OK;
  if (check->seen == LINK_UNKNOWN)
    return;
  bool accepted = *check->accepted && strcmp(check->accepted, check_signature(check)) == 0;
  verdict_count(&check->verdict, accepted ? LINK_OK : check->seen, hits);
  sweep->unsettled |= check->verdict.streak > 0;
}

/* Where pairs rotate, it is a part that is low for several sweeps in a row, on other links each
 * time. So its new suspects take over the count of those that this sweep has left out. */
static void carry_streaks(struct sweep *sweep, const struct rules *rules) {
  json_t *streaks = json_object();
  for (int fresh = 0; fresh <= 1; fresh++) {
    for (size_t i = 0; i < sweep->link_count; i++) {
      struct link *link = &sweep->links[i];
      struct verdict *verdict = &link->history.verdict;
      const char *part = link->history.blamed;
      if (!verdict->streak || verdict_is_bad(verdict) || !*part || link->retired ||
          link->tried != fresh)
        continue;
      long earlier = name_map_get(streaks, part);
      if (!fresh && verdict->streak > earlier) {
        name_map_put(streaks, part, verdict->streak);
      } else if (link_has_counted(link) && earlier >= verdict->streak) {
        verdict->streak = (int)earlier;
        verdict_count(verdict, link_severity(link), hits_for(link, rules));
      }
    }
  }
  json_decref(streaks);
}

/* A value is learned with those of its part, or not at all. Otherwise some links would take a fall
 * as normal, and then speak against the others. */
static void learn(const struct sweep *sweep, struct link *link, const struct rules *rules) {
  struct history *history = &link->history;
  bool is_excused = history->is_only_unlike || history->is_like_the_rest;
  if (is_excused && !*history->blamed)
    history->verdict = (struct verdict){.state = LINK_OK};
  if (link->reading.beside_traffic)
    return;
  if (history->baseline)
    baseline_follow_dips(link, references_least_margin(link, rules));
  if (verdict_is_in_doubt(&history->verdict) || history->shares_a_fault)
    return;
  baseline_learn(link, link->reading.value);
  TEXT_COPY(history->software, sweep->software);
  if (history->is_only_unlike) {
    history->expected = history->baseline;
    TEXT_COPY(history->expected_from, "baseline");
  }
}

int judge_sweep(struct sweep *sweep, const struct sweep *previous, const struct rules *rules,
                struct error *error) {
  struct assessment *assessments = references_assess(sweep, rules, error);
  int shifted = assessments ? follow_shift(sweep, assessments, error) : -1;
  if (shifted) {
    free(assessments);
    assessments = shifted > 0 ? references_assess(sweep, rules, error) : NULL;
  }
  if (!assessments)
    return -1;
  for (size_t i = 0; i < sweep->link_count; i++) {
    struct link *link = &sweep->links[i];
    if (link_was_measured(link)) {
      judge_value(link, &assessments[i], rules);
    } else if (link->tried && link->reading.outcome != LINK_SKIPPED) {
      link->history.inconclusive = link->history.is_only_unlike = false;
      verdict_count(&link->history.verdict, link->reading.outcome, rules->hits);
    }
  }
  free(assessments);
  for (size_t i = 0; i < sweep->check_count; i++)
    judge_check(sweep, &sweep->checks[i], rules->hits);
  if (blame_links(sweep, previous, error) < 0)
    return -1;
  carry_streaks(sweep, rules);
  for (size_t i = 0; i < sweep->link_count; i++) {
    struct link *link = &sweep->links[i];
    const struct verdict *verdict = &link->history.verdict;
    if (!link_has_counted(link))
      continue;
    if (link_was_measured(link))
      learn(sweep, link, rules);
    /* Another sweep soon would meet the same traffic on a trunk. */
    sweep->unsettled |= verdict->streak && (verdict_is_bad(verdict) || !link_only_warns(link));
  }
  return blame_list_faults(sweep, previous, error);
}
