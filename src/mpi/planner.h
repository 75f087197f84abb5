/* What the files that make a plan share. */
#ifndef MPI_PLANNER_H
#define MPI_PLANNER_H

#include "plan.h"

/* In a large fabric. Three partners tell a slow host from a slow link. */
#define ROTATING_ROUNDS 3

struct planner {
  struct plan *plan;
  const struct fabric *fabric;
  const struct recall *recall;
  const struct grid *grid; /* NULL if no job runs */
  int64_t turn;
  int *available; /* hosts */
  int available_count;
  bool spans_leaves;
  char host_set[40];
  json_t *suspects; /* while pairs are added: the ports whose summaries were last low */
  struct error *error;
};

struct link *planner_add_task(struct planner *self, struct task task, const char *src,
                              const char *dst, const char *test);

/* This sweep's share of `total` rounds; `place` counts from 0. Returns -1 after the last. */
int planner_round(const struct planner *self, int total, int place);

/* The bandwidth and the latency of each hop of the ring. */
int planner_add_hops(struct planner *self);
int planner_add_pairs(struct planner *self);

#endif
