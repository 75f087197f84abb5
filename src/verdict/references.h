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
  double expected;
  const char *expected_from;
  double margin;
};

/* One for each link, zeroed for those that this sweep has no value of. The caller frees them. */
struct assessment *references_assess(const struct sweep *sweep, const struct rules *rules,
                                     struct error *error);

/* The margin of a link that has never strayed. */
double references_least_margin(const struct link *link, const struct rules *rules);

#endif
