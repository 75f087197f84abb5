/* A block has one state for each setting of the options that shape its values. State under settings
 * that were given up would keep its faults for ever, so later sweeps can take its place: once they
 * have evidence about each part that it blames. */
#include "report/known.h"

#include <math.h>
#include <string.h>

/* A baseline or siblings that were learned beside the fault vouch for nothing. So it must reach
 * what was expected then, or be level with the siblings that it was below. */
static bool has_recovered(const struct link *link, const struct link *low) {
  const struct history *then = &low->history, *now = &link->history;
  double least_share = 1 - (then->margin ? then->margin : DEFAULT_DROP_PERCENT / 100.0);
  if (link_is_broken(low) || link_share(link, now->value, then->expected) >= least_share)
    return true;
  bool was_below_siblings =
      then->siblings && link_share(low, then->value, then->siblings) < least_share;
  return was_below_siblings && now->siblings &&
         link_share(link, now->value, now->siblings) >= least_share;
}

static bool has_measured_again(const struct sweep *later, const struct link *low) {
  for (size_t i = 0; i < later->link_count; i++) {
    const struct link *link = &later->links[i];
    if (strcmp(link->src, low->src) == 0 && strcmp(link->dst, low->dst) == 0 &&
        strcmp(link->test, low->test) == 0 && link->is_latency == low->is_latency)
      return link->history.measured_wall_seconds > low->reading.wall_seconds &&
             has_recovered(link, low);
  }
  return false;
}

static bool has_observed_again(const struct sweep *later, const struct observation *wrong) {
  const struct observation *again = sweep_find_observation(later, wrong->part, wrong->name);
  return again && again->seen != LINK_UNKNOWN &&
         !(again->memory.best.value < wrong->memory.best.value);
}

static bool answers_fault(const struct sweep *later, const struct sweep *old,
                          const struct fault *fault) {
  if (fault->is_warning || sweep_find_fault(later, fault->blame))
    return true;
  FOR_EACH_OBSERVATION (each, old) {
    if (strcmp(each->part, fault->blame) == 0 && verdict_is_bad(&each->memory.fault))
      return has_observed_again(later, each);
  }
  size_t low = 0, answered = 0;
  for (size_t i = 0; i < old->link_count; i++) {
    const struct link *link = &old->links[i];
    if (link->retired || strcmp(link->history.blamed, fault->blame) != 0)
      continue;
    low++;
    answered += has_measured_again(later, link);
  }
  return answered == low;
}

/* A day's grace keeps a run from a shell from hiding what collectd has found. */
static bool takes_place_of(const struct known_block *later, const struct known_block *old) {
  if (later->file.probe != old->file.probe || strcmp(later->file.block, old->file.block) != 0)
    return false;
  double newest = 0, last_run = fmax(old->sweep.wall_seconds, old->failure.wall_seconds);
  for (int i = 0; i < later->medium_count; i++)
    newest = fmax(newest, later->media[i].newest_wall_seconds);
  bool answers_all = newest > last_run + DAY_SECONDS;
  for (size_t i = 0; answers_all && i < old->sweep.fault_count; i++)
    answers_all = answers_fault(&later->sweep, &old->sweep, &old->sweep.faults[i]);
  return answers_all;
}

bool known_is_superseded(const struct known *known, const struct known_block *block) {
  for (size_t i = 0; i < known->block_count && !block->is_unreadable; i++)
    if (takes_place_of(&known->blocks[i], block))
      return true;
  return false;
}
