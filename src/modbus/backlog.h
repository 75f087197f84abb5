/* The requests that one RTU unit may yet answer. An RTU reply shows only its function and size, so
 * a late one can pass for the reply to another request. But a unit answers in order: a reply
 * settles the oldest request that it fits, and all before that. Pure. */
#ifndef MODBUS_BACKLOG_H
#define MODBUS_BACKLOG_H

#include "modbus/plan.h"

#include <stdint.h>

#define MB_BACKLOG_RUNS 16
/* The size of an exception, which fits every request of its function, and of an identity. */
#define MB_ANY_SIZE (-1)

struct mb_shape {
  int function;
  int size; /* of the data in the reply, in bytes */
};

/* Starts as all zeros. */
struct mb_backlog {
  int run_count;
  /* Oldest first. A run is `count` requests, each of one of the functions and one of the sizes. */
  struct mb_run {
    uint64_t functions, sizes, count;
    struct mb_span span; /* that they all read, or MB_NO_SPAN */
    double sent_seconds; /* of the newest */
  } runs[MB_BACKLOG_RUNS];
};

/* For a request that reads no register, and where it is not known which ones. */
#define MB_NO_SPAN ((struct mb_span){0})

void mb_backlog_add(struct mb_backlog *backlog, struct mb_shape shape, struct mb_span span,
                    double now_seconds);

/* The requests that a reply of some shape could answer. */
struct mb_owed {
  uint64_t count;
  struct mb_span span; /* that they all read, or MB_NO_SPAN */
  struct mb_span newest_span;
  double sent_seconds; /* of the newest */
};

struct mb_owed mb_backlog_owed(const struct mb_backlog *backlog, struct mb_shape reply);

/* Returns false if the reply fits no request. If it leaves the backlog empty, it answers the
 * newest request for certain. */
bool mb_backlog_settle(struct mb_backlog *backlog, struct mb_shape reply);

bool mb_backlog_is_empty(const struct mb_backlog *backlog);

#endif
