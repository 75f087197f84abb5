/* Turns verdicts on links and checks into faults of parts. */
#ifndef BLAME_H
#define BLAME_H

#include "references.h"

/* Names, in each low link's history, the part that accounts for it. Suspects count too, so that a
 * fault has its right name from the start although its links are confirmed one sweep apart. */
int blame_links(struct sweep *sweep, const struct sweep *previous, struct assessment *assessments,
                struct error *error);

/* Adds a fault for each part that a bad link or observation names; `sweep` has none yet. Of
 * `previous` only the faults and relapses are read. */
int blame_list_faults(struct sweep *sweep, const struct sweep *previous, struct error *error);

#endif
