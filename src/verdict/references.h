/* Holds each value against the link's design, its siblings and its own history. */
#ifndef REFERENCES_H
#define REFERENCES_H

#include "model/rules.h"
#include "model/sweep.h"

struct assessment {
  double siblings; /* their level; 0 if it has none */
  bool below_baseline;
  bool below_siblings;
  bool below_design; /* or below Expect */
  bool is_low;
  bool is_odd;         /* for its design, which is worth a warning */
  bool is_only_unlike; /* it is low against loose siblings alone */
  double expected;     /* 0 if it has no reference */
  const char *expected_from;
  double margin;

  /* What blame_links() adds. */
  bool is_like_the_rest; /* it is no lower than a part that has sunk and is not low */
  bool shares_a_fault;   /* it is not low, but hardly above a part that is */
};

/* One for each link, zeroed for those that this sweep has no value of. The caller frees them. */
struct assessment *references_assess(const struct sweep *sweep, const struct rules *rules,
                                     struct error *error);

/* The margin of a link that has never strayed. */
double references_least_margin(const struct link *link, const struct rules *rules);

#endif
