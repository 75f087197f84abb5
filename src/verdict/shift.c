#include "shift.h"

#include "baseline.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define MODERATE_SHIFT_SHARE 0.6
#define SMALL_SHIFT_SHARE 0.75
#define MANY_LINKS 8
#define SHIFT_WARNING_SECONDS (7 * 86400.0)

static bool has_new_software(const struct sweep *sweep, const struct link *link) {
  const struct history *history = &link->history;
  return link_has_firm_value(link) && history->baseline &&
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

static struct observation *shift_warning(struct sweep *sweep, struct error *error) {
  char part[sizeof sweep->software] = "software";
  sscanf(sweep->software, "%31s", part);
  struct observation *standing = sweep_find_observation(sweep, part, "shift");
  return standing ? standing : sweep_add_observation(sweep, part, "shift", error);
}

/* New software comes with a reboot, which is also when links retrain. So only a moderate fall of
 * most links, or a small one of many, is put down to it. */
int shift_follow(struct sweep *sweep, const struct assessment *assessments, struct error *error) {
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
  struct observation *warning = shift_warning(sweep, error);
  if (!warning)
    return -1;
  snprintf(warning->message, sizeof warning->message,
           "%d readings fell alike, to %.0f%% of their baselines, with the change from %s to %s",
           count, 100 * share_sum / count, earlier_software, sweep->software);
  warning->is_warning = true;
  warning->earlier = NULL;
  warning->memory.warning.state = LINK_DEGRADED;
  warning->memory.expires_wall_seconds = sweep->wall_seconds + SHIFT_WARNING_SECONDS;
  return count;
}
