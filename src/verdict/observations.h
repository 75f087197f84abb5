/* The steps in which observations are judged. Each follows sweep_inherit(), and finds `seen` for
 * the observations of its kind that this sweep has made. */
#ifndef VERDICT_OBSERVATIONS_H
#define VERDICT_OBSERVATIONS_H

#include "references.h"

/* Holds each level against its design, its siblings and the best that it has been. */
int observed_levels_assess(struct sweep *sweep, struct error *error);

int observed_events_assess(struct sweep *sweep, const struct rules *rules, struct error *error);

/* After the events, which may excuse a rise. */
void observed_counters_assess(struct sweep *sweep);

/* Returns the most that any of its counters has risen, and remembers them. They overlap: one bad
 * symbol spoils a frame too. One that is absent or was reset has not risen. */
double observed_counters_follow(struct sweep *sweep, struct observation *observation);

/* The states that links show. */
void observed_rates_assess(struct sweep *sweep, const struct assessment *assessments);

/* Whether the link is odd for its design, and would bring a warning that does not stand yet. */
bool observed_rates_would_warn(const struct sweep *sweep, const struct assessment *assessments,
                               size_t link);

/* Gives what has fallen together to the wider part. */
int observations_gather(struct sweep *sweep, struct error *error);

/* All of the above, and then the verdicts. */
int observations_judge(struct sweep *sweep, const struct assessment *assessments,
                       const struct rules *rules, struct error *error);

static inline bool observation_is_fresh(const struct observation *observation,
                                        enum observation_kind kind) {
  return observation->gauge && observation->kind == kind;
}

#endif
