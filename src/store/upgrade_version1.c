#include "upgrade.h"

#include "base/text.h"

#include <string.h>

#define SETTLED_COUNT 3
#define VERSION1_MARGIN 0.07
#define SHIFT_WARNING_SECONDS (7 * 86400.0)

/* The stored baseline stands for a whole period, so that the next few values cannot move it. */
static void settle_baseline(struct history *history) {
  struct healthy_values *samples = &history->samples;
  samples->count = samples->recent_count;
  if (samples->recent_count < SETTLED_COUNT)
    return;
  samples->best = (float)history->baseline;
  samples->periods[samples->period_count++] = samples->best;
}

static void find_blamed(const struct sweep *sweep, struct link *link) {
  struct history *history = &link->history;
  if (history->accepted && link_touches(link, ENDPOINT_ALL))
    TEXT_COPY(history->blamed, strcmp(link->src, ENDPOINT_ALL) != 0 ? link->src : link->dst);
  if (!verdict_is_bad(&history->verdict))
    return;
  for (size_t i = 0; i < sweep->fault_count && !*history->blamed; i++)
    if (link_meets(sweep, link, sweep->faults[i].blame))
      TEXT_COPY(history->blamed, sweep->faults[i].blame);
}

void upgrade_version1(struct sweep *sweep) {
  for (size_t i = 0; i < sweep->link_count; i++) {
    if (!sweep->links[i].history.samples.period_count)
      settle_baseline(&sweep->links[i].history);
    sweep->links[i].history.margin = VERSION1_MARGIN;
    find_blamed(sweep, &sweep->links[i]);
  }
  FOR_EACH_OBSERVATION (each, sweep) {
    const struct fault *warning = each->is_warning ? sweep_find_fault(sweep, each->part) : NULL;
    if (warning)
      each->memory.expires_wall_seconds = warning->since_wall_seconds + SHIFT_WARNING_SECONDS;
  }
}
