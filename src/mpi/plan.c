/* The tests of a sweep, and the links of those that all ranks run together. */
#include "planner.h"

#include "base/array.h"
#include "base/parse.h"
#include "base/text.h"
#include "link_design.h"

#include <inttypes.h>
#include <string.h>

struct link *planner_add_task(struct planner *self, struct task task, const char *src,
                              const char *dst, const char *test) {
  struct plan *plan = self->plan;
  struct task *tasks = array_with_room(plan->tasks, plan->count, sizeof task);
  if (!tasks) {
    error_format(self->error, "out of memory");
    return NULL;
  }
  plan->tasks = tasks;
  struct link *link = sweep_add_link(plan->sweep, src, dst, test, self->error);
  if (link) {
    task.pending = true;
    plan->tasks[plan->count++] = task;
  }
  return link;
}

int planner_round(const struct planner *self, int total, int place) {
  if (!fabric_is_large(self->fabric) || total <= ROTATING_ROUNDS)
    return place < total ? place : -1;
  return place < ROTATING_ROUNDS ? (int)((self->turn * ROTATING_ROUNDS + place) % total) : -1;
}

static int add_collective(struct planner *self, struct task task, const char *test) {
  const struct fabric *fabric = self->fabric;
  struct endpoint all = {ENDPOINT_ALL};
  struct endpoint src = task.src < 0 ? all : fabric_member_name(fabric, task.src, true);
  struct endpoint dst = task.dst < 0 ? all : fabric_member_name(fabric, task.dst, true);
  struct link *link = planner_add_task(self, task, src.text, dst.text, test);
  if (!link)
    return -1;
  link_design_collective(self->plan, &task);
  /* Left empty, the history of the last set stands through a sweep that measures nothing. */
  if (self->grid)
    TEXT_COPY(link->hardware, self->host_set);
  link->crosses_trunk = self->spans_leaves;
  return 0;
}

static struct task for_all(enum operation operation) {
  return (struct task){.operation = operation, .src = EVERY_MEMBER, .dst = EVERY_MEMBER};
}

/* A link with no port in its name has one history for all rails, which need not be alike. So it
 * is measured on one of them. */
static bool is_on_home_rail(const struct planner *self) {
  return strcmp(self->fabric->rail, self->fabric->home_rail) == 0;
}

static int add_for_all(struct planner *self, enum operation operation, const char *test) {
  return is_on_home_rail(self) ? add_collective(self, for_all(operation), test) : 0;
}

static bool is_halo(const struct link *link, const void *context) {
  (void)context;
  return text_starts_with(link->test, "halo_");
}

/* Without a grid there are still the links of the last one to be called skipped. */
static int skip_halo(struct planner *self) {
  struct sweep last = {0};
  int status = recall_carry_links(self->recall, &last, is_halo, NULL, NULL, self->error);
  for (size_t i = 0; status == 0 && i < last.link_count; i++) {
    status = add_collective(self, for_all(OP_HALO), last.links[i].test);
    if (status < 0)
      break;
    self->plan->tasks[self->plan->count - 1].pending = false;
    link_unmeasured(&self->plan->sweep->links[self->plan->count - 1], LINK_SKIPPED,
                    "the hosts that are left do not fill the Grid");
  }
  sweep_clear(&last);
  return status;
}

static int add_halo(struct planner *self) {
  const struct grid *grid = self->grid;
  if (!is_on_home_rail(self))
    return 0;
  if (!grid || !grid->dimensions)
    return skip_halo(self);
  for (int subject = 0; subject < 2 * grid->dimensions; subject++) {
    char test[TEST_SIZE];
    snprintf(test, sizeof test, "halo_%c_%s", "xyzt"[subject / 2], subject % 2 ? "minus" : "plus");
    struct task task = for_all(OP_HALO);
    task.halo_subject = subject;
    if (grid->extents[subject / 2] > 1 && add_collective(self, task, test) < 0)
      return -1;
  }
  return 0;
}

static int add_rma(struct planner *self) {
  int count = fabric_member_count(self->fabric);
  for (int place = 0, owner; (owner = planner_round(self, count, place)) >= 0; place++) {
    struct task get = for_all(OP_GET), put = for_all(OP_PUT);
    get.src = put.dst = owner;
    if (add_collective(self, get, "rma_get") < 0 || add_collective(self, put, "rma_put") < 0)
      return -1;
  }
  return 0;
}

static int add_ring(struct planner *self) {
  if (planner_add_hops(self) < 0)
    return -1;
  return add_for_all(self, OP_LAP, "ring");
}

static int add_barrier(struct planner *self) {
  return add_for_all(self, OP_BARRIER, "barrier");
}

static int add_allreduce(struct planner *self) {
  return add_for_all(self, OP_ALLREDUCE, "allreduce");
}

static int add_nvshmem(struct planner *self) {
  if (add_for_all(self, OP_NVSHMEM_SYNC, "nvshmem_sync") < 0)
    return -1;
  return add_for_all(self, OP_NVSHMEM_PUT, "nvshmem_put");
}

/* In the order in which they run. */
static const struct {
  enum mpi_test test;
  int (*add_links)(struct planner *self);
} tests[] = {
    {TEST_RING, add_ring},       {TEST_PAIRS, planner_add_pairs}, {TEST_HALO, add_halo},
    {TEST_RMA, add_rma},         {TEST_BARRIER, add_barrier},     {TEST_ALLREDUCE, add_allreduce},
    {TEST_NVSHMEM, add_nvshmem},
};

void plan_host_set(const struct fabric *fabric, char digest[40]) {
  /* A sum, so that the order of Hosts does not matter. */
  uint64_t sum = text_digest(0, fabric->home_rail, strlen(fabric->home_rail));
  for (const struct host *host = fabric->hosts; host < fabric->hosts + fabric->host_count; host++)
    sum += host->state == LINK_OK ? text_digest(0, host->label, strlen(host->label)) : 0;
  snprintf(digest, 40, "%016" PRIx64, sum);
}

int plan_make(struct plan *plan, const struct recall *recall, const struct grid *grid, int64_t turn,
              struct error *error) {
  plan->fabric->rail_is_final = true;
  const struct fabric *fabric = plan->fabric;
  plan->sweep->is_large = fabric_is_large(fabric);
  TEXT_COPY(plan->sweep->rail, fabric->rail);
  struct planner self = {
      .plan = plan, .fabric = fabric, .recall = recall, .grid = grid, .turn = turn, .error = error};
  self.available = calloc(fabric->host_count, sizeof *self.available);
  if (!self.available)
    return error_no_memory(error);
  self.available_count = fabric_available(fabric, self.available);
  for (int i = 1; i < self.available_count; i++)
    self.spans_leaves |=
        fabric->hosts[self.available[i]].leaf != fabric->hosts[self.available[0]].leaf;
  plan_host_set(fabric, self.host_set);
  int status = link_design_rate_cards(plan, error);
  for (size_t i = 0; status == 0 && i < COUNT_OF(tests); i++)
    if (mpi_options_ask_for(mpi_options_of(fabric), tests[i].test))
      status = tests[i].add_links(&self);
  free(self.available);
  return status;
}

void plan_clear(struct plan *plan) {
  free(plan->tasks);
  free(plan->cards);
  *plan = (struct plan){0};
}
