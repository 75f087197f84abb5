/* The one judge: of links and of observations. It reads no clock and no file. docs/verdicts.md
 * gives the rules. */
#ifndef JUDGE_H
#define JUDGE_H

#include "model/rules.h"
#include "model/sweep.h"

/* Noise comes in bursts, so a low link is measured up to this many times more. */
#define JUDGE_RETESTS 2

/* Gives each link and observation of `sweep` its past from `previous`, and appends those that only
 * `previous` has. Call it once, when the probe has added all of its own, and before the rest. */
int sweep_inherit(struct sweep *sweep, const struct sweep *previous, struct error *error);

/* The links that are worth measuring again after so many `retests`, as indices for the caller to
 * free. Past JUDGE_RETESTS these are only those whose noise comes in spells. */
size_t *judge_low_links(const struct sweep *sweep, const struct rules *rules, int retests,
                        size_t *count, struct error *error);

/* Counts this sweep's readings and observations towards their verdicts, and lists the faults. */
int judge_sweep(struct sweep *sweep, const struct sweep *previous, const struct rules *rules,
                struct error *error);

#endif
