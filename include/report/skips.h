/* The readings that a sweep left out, by reason. */
#ifndef SKIPS_H
#define SKIPS_H

#include "model/sweep.h"

#define SKIPS_MAX 20

struct skips {
  struct skip {
    const char *reason; /* the last one may stand for all further reasons */
    char tests[120];
    size_t count;
    bool is_partial; /* other links were measured under one of those tests */
  } items[SKIPS_MAX];
  int count;
};

struct skips skips_find(const struct sweep *sweep);

#endif
