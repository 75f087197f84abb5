/* What one MPI sweep measures, and in which steps. It starts nothing and reads no clock. */
#ifndef MPI_PLAN_H
#define MPI_PLAN_H

#include "launch/fabric.h"
#include "mpi/messages.h"
#include "verdict/recall.h"

#define EVERY_MEMBER (-1)
/* Keeps an order within the pipe to rank 0: mpiexec aborts when that is full. */
#define STEP_MAX_TASKS 2048

/* How to measure the sweep's link of the same index. */
struct task {
  enum operation operation;
  int src, dst;     /* members, or EVERY_MEMBER */
  int halo_subject; /* as in an order */
  bool is_summary;  /* of the other links of the host of `src` or `dst`; not measured itself */
  bool pending;
  bool retested;
  bool is_lower_bound; /* whatever it reads from now on */
  int failures;        /* jobs that stalled or ended on it */
};

/* A host's network card, by its model. */
struct card {
  double bytes_per_second; /* the best of its model on any host; 0 if unknown */
  bool is_slower;          /* than another model on this rail */
};

struct plan {
  struct fabric *fabric;
  struct sweep *sweep;
  struct task *tasks;
  size_t count;
  size_t first_pending;
  struct card *cards; /* one for each host */
};

/* Tasks that run side by side. No two of them share a host. */
struct step {
  size_t tasks[STEP_MAX_TASKS];
  int count;
  bool shares_trunk; /* two of them pass the same leaf's uplink the same way */
};

/* Adds the links to plan->sweep, which has none. `grid` is the one that the ranks chose: without
 * dimensions if they do not fill Grid, and NULL if no job runs. `turn` counts the sweeps on this
 * rail. */
int plan_make(struct plan *plan, const struct recall *recall, const struct grid *grid, int64_t turn,
              struct error *error);
void plan_clear(struct plan *plan);

/* Finds the next step, and returns false if there is none. On the way it gives tasks that cannot
 * run their reading: down or skipped. */
bool plan_next_step(struct plan *plan, struct step *step);

/* Whether a task can still run; if not, its link gets its reading. */
bool plan_can_run(struct plan *plan, size_t index);

/* Gives each summary the best reading among its host's links. */
int plan_summarize(struct plan *plan, struct error *error);

/* What a collective's history is tied to: the hosts that take part now, and the home rail. */
void plan_host_set(const struct fabric *fabric, char digest[40]);

#endif
