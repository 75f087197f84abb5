/* The one rule for what like parts show that each of them can reach. */
#ifndef SIBLINGS_H
#define SIBLINGS_H

#include <stddef.h>

/* Higher is better. */
struct vote {
  double value;
  size_t owner; /* the caller's index */
};

/* Puts the best first. */
void siblings_sort(struct vote *votes, size_t count);

/* The place of the vote that sets the standard: the median of those within `margin` of the best.
 * The first `lucky` ones do not count as the best. */
size_t siblings_standard(const struct vote *sorted, size_t count, size_t lucky, double margin);

/* The place of the vote that the one at `own` is held against, which is never its own. -1 if no
 * other is within `margin` of the standard. */
long siblings_reference(const struct vote *sorted, size_t count, size_t standard, size_t own,
                        double margin);

#endif
