/* The Expect option: what a site says that some links should reach. */
#ifndef EXPECT_H
#define EXPECT_H

#include "model/link.h"

#include <stddef.h>

#define EXPECT_MAX 64

struct expectations {
  struct expectation {
    char pattern[PART_SIZE + TEST_SIZE];
    bool is_latency;
    double value;
  } items[EXPECT_MAX];
  int count;
};

/* Adds "[PATTERN=]VALUE", such as "host_to_gpu*=50GB/s" or "latency=5us". */
int expect_add(struct expectations *expect, const char *text, struct error *error);

/* The value of the last expectation that matches `link`, else 0. */
double expect_find(const struct expectations *expect, const struct link *link);

/* A bit for each expectation that matches one of the links. */
uint64_t expect_matches(const struct expectations *expect, const struct link *links, size_t count);
/* Fails, naming it, if one has no bit in `matched`. */
int expect_require_matches(const struct expectations *expect, uint64_t matched,
                           struct error *error);

#endif
