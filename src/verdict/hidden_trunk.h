/* Finds a slow trunk that nobody has declared. */
#ifndef HIDDEN_TRUNK_H
#define HIDDEN_TRUNK_H

#include "model/sweep.h"

#define PART_HIDDEN_TRUNK "trunk"

/* Healthy links join the ends into sets. If the low links that are not `settled` run between
 * those sets, and are too many for chance, it blames and settles them as one. */
void hidden_trunk_find(struct sweep *sweep, bool *settled);

#endif
