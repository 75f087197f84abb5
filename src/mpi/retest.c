/* Measures low links again, each alone. */
#include "probe.h"

#include "verdict/witnesses.h"

/* A reading this near the sweep's best needs no closer look. */
#define GOOD_SHARE_OF_BEST 0.97

static bool is_good(const struct mpi_sweep *self, const struct link *link) {
  return link->reading.value >= GOOD_SHARE_OF_BEST * self->job->best_bytes_per_second;
}

/* Ranks that waited for a CPU beside other pairs mostly do well at their first sample alone. */
static bool deserves_quick_look(const struct mpi_sweep *self, size_t index) {
  const struct task *task = &self->plan.tasks[index];
  const struct link *link = &self->run->sweep->links[index];
  return self->job && !task->retested && task->operation == OP_BANDWIDTH && !link->crosses_trunk &&
         link->reading.doubt && !is_good(self, link);
}

static int run_alone(struct mpi_sweep *self, size_t index, bool thorough, struct error *error) {
  struct step step = {.tasks = {index}, .count = 1};
  self->plan.tasks[index].pending = true;
  if (!self->job || !plan_can_run(&self->plan, index))
    return 0;
  return mpi_run_step(self, &step, thorough, error);
}

static int retest_one(struct mpi_sweep *self, size_t index, struct error *error) {
  struct task *task = &self->plan.tasks[index];
  struct link *link = &self->run->sweep->links[index];
  /* Loaded trunks, ports or CPUs lower many readings that cannot convict. One more look is enough,
   * and in a large fabric the hops of the ring stand for the other links across leaves. */
  bool is_crowded =
      link->crosses_trunk || task->is_lower_bound || (link->is_latency && link->reading.doubt);
  if (task->is_summary || (task->retested && (is_crowded || self->stopped)))
    return 0;
  if (deserves_quick_look(self, index)) {
    if (run_alone(self, index, false, error) < 0)
      return -1;
    if (self->job && !task->pending && is_good(self, link))
      return 0;
  }
  task->retested = !(link->crosses_trunk && link->transient);
  task->pending = true;
  if (task->retested && run_alone(self, index, !link->crosses_trunk, error) < 0)
    return -1;
  /* Without its retest a low reading convicts nothing. */
  if (task->pending)
    link_unmeasured(link, LINK_SKIPPED, "not retested");
  return 0;
}

/* Firm readings go first, in case time runs out, and those that cannot convict a host last. */
enum urgency { FIRM, LOWER_BOUND, ACROSS_LEAVES, URGENCY_COUNT };

static enum urgency urgency_of(const struct link *link) {
  if (link->crosses_trunk)
    return ACROSS_LEAVES;
  return link->reading.doubt ? LOWER_BOUND : FIRM;
}

static size_t *order_by_urgency(const struct sweep *sweep, const size_t *indices, size_t count) {
  size_t *ordered = calloc(count, sizeof *ordered);
  size_t placed = 0;
  for (enum urgency urgency = FIRM; ordered && urgency < URGENCY_COUNT; urgency++)
    for (size_t i = 0; i < count; i++)
      if (urgency_of(&sweep->links[indices[i]]) == urgency)
        ordered[placed++] = indices[i];
  return ordered;
}

int mpi_retest(void *state, const size_t *indices, size_t count, struct error *error) {
  struct mpi_sweep *self = state;
  while (count && indices[count - 1] >= self->own_link_count)
    count--;
  if (!count)
    return 0;
  size_t *ordered = order_by_urgency(self->run->sweep, indices, count);
  struct witnesses *witnesses = witnesses_new(self->run->sweep);
  int status = ordered && witnesses ? 0 : error_no_memory(error);
  for (size_t i = 0; status == 0 && i < count; i++) {
    probe_progress(self->run, "retest", i, count);
    if (witnesses_account_for(witnesses, &self->run->sweep->links[ordered[i]]))
      continue;
    status = retest_one(self, ordered[i], error);
    witnesses_add(witnesses, &self->run->sweep->links[ordered[i]]);
  }
  free(witnesses);
  free(ordered);
  return status < 0 ? -1 : plan_summarize(&self->plan, error);
}
