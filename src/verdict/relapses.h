/* Makes one warning of a part that keeps dipping and recovering. */
#ifndef RELAPSES_H
#define RELAPSES_H

#include "model/sweep.h"

/* Carries the relapses over from `previous`, and turns or adds the warnings that they call for.
 * `by_name` has the index of each of the sweep's faults, and gets those that are added. */
int relapses_follow(struct sweep *sweep, const struct sweep *previous, json_t *by_name,
                    struct error *error);

#endif
