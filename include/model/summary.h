/* A sweep in a few figures for each device: how its kinds of link fare, and when they were last
 * measured. Its size does not grow with the number of links between devices. */
#ifndef SUMMARY_H
#define SUMMARY_H

#include "model/link.h"

#include <stddef.h>

/* The links of one device, medium and method. An unknown number is 0. */
struct summary_row {
  char device[ENDPOINT_SIZE]; /* a GPU, a fabric's host, or ENDPOINT_ALL for collectives */
  char medium[MEDIUM_SIZE];
  char method[TEST_SIZE];
  bool is_latency;
  /* The worst of those whose last sweep gave a firm reading. */
  double ratio, value;
  double expected;              /* the worst of all */
  double measured_wall_seconds; /* when any of them last was */
  double watched_wall_seconds;  /* if none was: when the first was planned */
  char reason[160];             /* why one was last skipped */
};

struct summary {
  struct summary_row *rows; /* in order of device, medium and method */
  size_t row_count;
  size_t healthy_links, skipped_links;
  bool is_remote; /* the devices are other hosts */
};

struct sweep;

/* Fills the summary of a judged sweep, but for `is_remote`. */
int summary_make(struct sweep *sweep, const struct sweep *previous, struct error *error);

/* A zeroed row, which must come after the last in order. */
struct summary_row *summary_add_row(struct summary *summary, struct error *error);

/* Takes the figures of `row` into `total` where they are worse. */
void summary_take_worst(struct summary_row *total, const struct summary_row *row);

/* How long one kind of link of one device has gone unmeasured. */
struct coverage {
  const char *device, *medium;
  const char *reason;           /* may be empty */
  double measured_wall_seconds; /* 0 for never */
  double waiting_wall_seconds;  /* since when: the same, or for never since it was planned */
};
/* Steps through them; start with `*row` at 0. Returns false after the last. */
bool summary_next_coverage(const struct summary *summary, size_t *row, struct coverage *coverage);

#endif
