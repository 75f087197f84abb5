/* A link's usual level, and how far a healthy value strays from it. */
#ifndef BASELINE_H
#define BASELINE_H

#include "model/link.h"

/* Adds a healthy value. `least_margin` is that of a link that never strays. */
void baseline_learn(struct link *link, double value, double least_margin);

/* Follows the dips with each value that counts, once the verdict has. */
void baseline_follow_dips(struct link *link, double least_margin);

/* The margin that the link's own scatter and dips call for; 0 if they call for none. */
double baseline_learned_margin(const struct link *link);

/* The margin that a baseline needs while it is young, and may rest on lucky values; else 0. */
double baseline_early_margin(const struct link *link, double least_margin, bool has_exact_siblings);

void baseline_forget(struct link *link);

/* Takes the last value as right for this link, whatever its siblings do. */
void baseline_accept(struct link *link);

#endif
