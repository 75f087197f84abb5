/* An operator's changes to stored state: `baseline accept` and `baseline reset`. */
#ifndef AMEND_H
#define AMEND_H

#include "model/sweep.h"

enum amendment { AMEND_ACCEPT, AMEND_RESET };

/* In these, `parts` is NULL-terminated, and an empty list means every part. */

bool amend_wants_link(char *const *parts, const struct sweep *sweep, const struct link *link);

/* Whether the sweep holds anything about `part`. */
bool amend_knows_part(const struct sweep *sweep, const char *part);

/* Changes the sweep and lists its faults afresh. Returns how many readings and checks changed. */
long amend_sweep(struct sweep *sweep, enum amendment amendment, char *const *parts,
                 struct error *error);

#endif
