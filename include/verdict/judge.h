/* Decides which links are low, and keeps their verdicts and baselines. It reads no clock and no
 * file. docs/verdicts.md gives the rules. Both functions follow sweep_inherit(). */
#ifndef JUDGE_H
#define JUDGE_H

#include "model/rules.h"
#include "model/sweep.h"

/* Noise comes in bursts, so a low link is measured up to this many times more. */
#define JUDGE_RETESTS 2

/* The links whose reading in this sweep is low, as indices for the caller to free. */
size_t *judge_low_links(const struct sweep *sweep, const struct rules *rules, size_t *count,
                        struct error *error);

/* Counts this sweep's readings and checks towards their verdicts, and lists the faults. */
int judge_sweep(struct sweep *sweep, const struct sweep *previous, const struct rules *rules,
                struct error *error);

#endif
