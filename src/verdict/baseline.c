#include "baseline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Three times what makes the median absolute deviation of normal noise its standard deviation. */
#define SCATTER_OF_DEVIATION (3 * 1.4826)
#define WIDEST_SCATTER 0.75
/* Lets go of a baseline that was learned on the good half of a day, and follows no decline. */
#define SHARE_OF_BEST 0.9875
/* A healthy H200's host link has begun 10% above the level that it then kept. */
#define YOUNG_ALLOWANCE 0.08
/* Links of one design that agree on a level have shown it many times over. */
#define AGREED_ALLOWANCE 0.02
#define AGREED_VALUES 3
#define SETTLED_SHARE_OF_MARGIN 0.8
#define MARGIN_OF_DIP 1.3
#define LONGER_FACTOR 4
#define RECOVERED_SHARE 0.98
/* A dip that is deeper or longer than this was a fault that somebody repaired. */
#define DEEPEST_BEYOND_MARGIN 0.10
#define LONGEST_DIP_SWEEPS (PERIOD_VALUES * KEPT_PERIODS)
#define DIPS_KEPT_SWEEPS (7 * LONGEST_DIP_SWEEPS)

static int compare_floats(const void *a, const void *b) {
  return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* Of an even count, the higher or the lower of the two in the middle. */
static float median(const float *values, int count, bool higher) {
  float sorted[PERIOD_VALUES];
  memcpy(sorted, values, count * sizeof *sorted);
  qsort(sorted, count, sizeof *sorted, compare_floats);
  return sorted[(count - !higher) / 2];
}

static float recent_scatter(const struct healthy_values *samples) {
  float middle = median(samples->recent, samples->recent_count, false);
  float deviations[PERIOD_VALUES];
  for (int i = 0; i < samples->recent_count; i++)
    deviations[i] = fabsf(samples->recent[i] - middle);
  return SCATTER_OF_DEVIATION * median(deviations, samples->recent_count, false) / middle;
}

/* The level of the period that is ending. If the first one began with luck and ends without, the
 * wide margin that has let it do so is about to go, and so only its end counts. */
static float period_level(const struct link *link, double least_margin) {
  const struct healthy_values *samples = &link->history.samples;
  float level = median(samples->recent, PERIOD_VALUES, link->is_latency);
  int first = PERIOD_VALUES;
  while (!samples->period_count && first > 0 &&
         link_share(link, samples->recent[first - 1], level) < 1 - least_margin / 2)
    first--;
  if (first == PERIOD_VALUES)
    return level;
  float end = median(samples->recent + first, PERIOD_VALUES - first, link->is_latency);
  return link_share(link, end, level) < 1 - SETTLED_SHARE_OF_MARGIN * least_margin ? end : level;
}

static void end_period(struct link *link, double least_margin) {
  struct healthy_values *samples = &link->history.samples;
  float level = period_level(link, least_margin);
  float scatter = recent_scatter(samples);
  samples->scatter += (scatter - samples->scatter) / (float)fmin(samples->period_count + 1, 4);
  if (samples->period_count == KEPT_PERIODS)
    memmove(samples->periods, samples->periods + 1, --samples->period_count * sizeof(float));
  samples->periods[samples->period_count++] = level;
  samples->recent_count = 0;

  float usual = median(samples->periods, samples->period_count, link->is_latency);
  samples->best = (float)link_better(link, usual, samples->best);
  double least = link->is_latency ? samples->best / SHARE_OF_BEST : samples->best * SHARE_OF_BEST;
  link->history.baseline = link_better(link, usual, least);
}

void baseline_learn(struct link *link, double value, double least_margin) {
  struct healthy_values *samples = &link->history.samples;
  samples->count += samples->count < INT32_MAX;
  samples->recent[samples->recent_count++] = (float)value;
  if (samples->recent_count == PERIOD_VALUES) {
    end_period(link, least_margin);
  } else if (!samples->period_count) {
    link->history.baseline = median(samples->recent, samples->recent_count, link->is_latency);
    samples->scatter = recent_scatter(samples);
  }
}

/* One declared dip may be a fault that was mended; a second one is the link's way. */
static void end_dip(struct dips *dips, double least_margin) {
  bool is_mild =
      dips->depth <= least_margin + DEEPEST_BEYOND_MARGIN && dips->sweeps <= LONGEST_DIP_SWEEPS;
  double lesson = fmin(dips->depth, fmax(least_margin, dips->healthy_depth));
  if (dips->is_declared)
    lesson = dips->had_declared ? dips->depth : 0;
  if (is_mild && (dips->is_declared || lesson * MARGIN_OF_DIP > dips->healthy_depth)) {
    dips->healthy_depth = fmaxf(dips->healthy_depth, (float)lesson);
    dips->had_declared |= dips->is_declared;
    if (dips->sweeps > dips->longest_sweeps)
      dips->longest_sweeps = dips->sweeps;
    dips->quiet_sweeps = 0;
  }
  dips->depth = 0;
  dips->sweeps = 0;
  dips->is_declared = false;
}

void baseline_follow_dips(struct link *link, double least_margin) {
  struct history *history = &link->history;
  struct dips *dips = &history->dips;
  bool is_back = !verdict_last_saw_bad(&history->verdict) &&
                 link_share(link, history->value, history->baseline) >= RECOVERED_SHARE;
  if (++dips->quiet_sweeps > DIPS_KEPT_SWEEPS)
    *dips = (struct dips){
        .depth = dips->depth, .sweeps = dips->sweeps, .is_declared = dips->is_declared};
  if (is_back) {
    end_dip(dips, least_margin);
    return;
  }
  dips->depth = fmaxf(dips->depth, (float)(1 - link_steady_ratio(link)));
  dips->sweeps += dips->sweeps <= DIPS_KEPT_SWEEPS;
  dips->is_declared |= verdict_is_bad(&history->verdict);
}

double baseline_learned_margin(const struct link *link) {
  const struct history *history = &link->history;
  const struct dips *dips = &history->dips;
  double margin = history->samples.scatter;
  /* A dip that far outlasts the healthy ones is not one of them. */
  if (dips->sweeps <= fmax(PERIOD_VALUES, LONGER_FACTOR * dips->longest_sweeps))
    margin = fmax(margin, MARGIN_OF_DIP * dips->healthy_depth);
  return fmin(margin, WIDEST_SCATTER);
}

double baseline_early_margin(const struct link *link, double least_margin,
                             bool has_exact_siblings) {
  const struct healthy_values *samples = &link->history.samples;
  if (samples->period_count || !samples->count)
    return 0;
  /* As with any margin, a bad link must come further back. */
  double share = verdict_is_bad(&link->history.verdict) ? 0.5 : 1;
  bool is_agreed = has_exact_siblings && samples->count >= AGREED_VALUES;
  return least_margin + share * (is_agreed ? AGREED_ALLOWANCE : YOUNG_ALLOWANCE);
}

void baseline_forget(struct link *link) {
  link->history.baseline = 0;
  link->history.samples = (struct healthy_values){0};
  link->history.dips = (struct dips){0};
  link->history.accepted = false;
}

void baseline_accept(struct link *link) {
  struct history *history = &link->history;
  baseline_forget(link);
  baseline_learn(link, history->value, 0);
  history->accepted = true;
  history->expected = history->baseline;
  strcpy(history->expected_from, "baseline");
  history->verdict = (struct verdict){.state = LINK_OK};
}
