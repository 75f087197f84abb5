#include "plan.h"

#include "base/schedule.h"
#include "nvlink.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MIB ((size_t)1 << 20)
/* A copy has a fixed cost of 2 to 5 us, which is about 1% of this. */
#define COPY_SECONDS 300e-6
#define LEAST_BYTES (2 * MIB)
/* Keeps every test of a host link under 150 MB, the reading back of its data included. */
#define PCIE_MOST_BYTES (14 * MIB)
/* With a context's 263 MiB, this keeps a sweep under 350 MiB. */
#define ARENA_MOST_BYTES (80 * MIB)
#define LATENCY_PIECE_BYTES 8
#define CHASE_BYTES MIB

struct planner {
  struct gpu_plan *plan;
  struct gpu_machine *machine;
  const struct gpu_options *options;
  struct sweep *sweep;
  int rounds;
  struct error *error;
};

static bool has(uint64_t set, int gpu) {
  return !set || set >> gpu & 1;
}

static bool is_wanted(const struct planner *self, int src, int dst) {
  if (src == GPU_HOST || dst == GPU_HOST)
    return self->machine->named_gpus & GPU_BIT(MAX(src, dst));
  return (src == GPU_ALL || has(self->options->from, src)) &&
         (dst == GPU_ALL || has(self->options->to, dst));
}

static bool is_fan(const struct gpu_task *task) {
  return task->src == GPU_ALL || task->dst == GPU_ALL;
}

static int transfers_per_gpu(const struct planner *self, const struct gpu_task *task) {
  return is_fan(task) ? self->machine->count - 1 : 1 + task->test->two_way;
}

static size_t choose_bytes(const struct planner *self, const struct gpu_task *task,
                           const struct gpu_route *route) {
  if (task->test->engine == ENGINE_CHASE)
    return CHASE_BYTES;
  if (task->test->is_latency)
    return (size_t)LATENCY_PIECES * LATENCY_PIECE_BYTES;
  if (self->options->size_bytes)
    return (size_t)self->options->size_bytes / 16 * 16;
  size_t most = ARENA_MOST_BYTES / MIB / transfers_per_gpu(self, task) * MIB;
  if (route->is_on_pcie || is_fan(task))
    most = MIN(most, PCIE_MOST_BYTES);
  size_t timed = (size_t)(route->rates.nominal * COPY_SECONDS) / MIB * MIB;
  return timed ? MIN(MAX(timed, LEAST_BYTES), most) : most;
}

/* Copies from the host are the noisiest, and need no reading back, so they get the most. */
static int choose_samples(const struct planner *self, const struct gpu_task *task) {
  if (self->options->repetitions)
    return self->options->repetitions;
  if (task->test->two_way || gpu_task_host_gpu(task) < 0)
    return 3;
  return task->src == GPU_HOST ? 9 : 5;
}

static const char *endpoint(const struct planner *self, int end) {
  if (end == GPU_HOST)
    return ENDPOINT_HOST;
  return end == GPU_ALL ? ENDPOINT_ALL : self->machine->gpus[end].name;
}

static long add_link(struct planner *self, const struct gpu_task *task, int src, int dst) {
  struct link *link = sweep_add_link(self->sweep, endpoint(self, src), endpoint(self, dst),
                                     task->test->name, self->error);
  if (!link)
    return -1;
  gpu_route_pass_parts(self->machine, task->test, src, dst, self->sweep);
  return link - self->sweep->links;
}

static void reserve(struct planner *self, const struct gpu_task *task) {
  size_t bytes = (task->bytes + 255) / 256 * 256;
  for (int i = 0; i < self->machine->count; i++) {
    struct gpu *gpu = &self->machine->gpus[i];
    if (i == task->src || i == task->dst)
      gpu->arena_bytes = MAX(gpu->arena_bytes, bytes * transfers_per_gpu(self, task));
    else if (is_fan(task))
      gpu->arena_bytes = MAX(gpu->arena_bytes, bytes);
    if (i == gpu_task_host_gpu(task))
      gpu->host_bytes = MAX(gpu->host_bytes, bytes);
  }
}

/* With `shared_round` below 0 it gets a round of its own. */
static int add_task(struct planner *self, const struct gpu_test *test, int src, int dst,
                    int shared_round) {
  bool forward = is_wanted(self, src, dst);
  bool backward = test->two_way && is_wanted(self, dst, src);
  struct gpu_route route = gpu_route_find(self->machine, src, dst);
  if ((!forward && !backward) || (test->engine != ENGINE_COPY && route.is_staged))
    return 0;
  struct gpu_task task = {.test = test, .src = src, .dst = dst, .links = {-1, -1}};
  /* Copies on NVLinks that are down fall back on PCIe, where they would meet others. */
  task.uses_nvlink =
      src >= 0 && dst >= 0 && !route.is_on_pcie && gpu_nvlink_joins(self->machine, src, dst);
  bool shares = shared_round >= 0 && (task.uses_nvlink || test->shape == SHAPE_CROWD);
  task.round = shares ? shared_round : self->rounds++;
  task.bytes = choose_bytes(self, &task, &route);
  task.samples = choose_samples(self, &task);
  if ((forward && (task.links[0] = add_link(self, &task, src, dst)) < 0) ||
      (backward && (task.links[1] = add_link(self, &task, dst, src)) < 0))
    return -1;
  reserve(self, &task);
  self->plan->tasks[self->plan->count++] = task;
  return 0;
}

/* Host links share root ports, switches and memory, so they go one at a time. */
static int add_host_links(struct planner *self, const struct gpu_test *test) {
  int down = self->rounds++, up = self->rounds++;
  for (int gpu = 0; gpu < self->machine->count; gpu++)
    if ((test->to_gpu && add_task(self, test, GPU_HOST, gpu, down) < 0) ||
        (test->to_host && add_task(self, test, gpu, GPU_HOST, up) < 0))
      return -1;
  return 0;
}

/* Disjoint pairs on NVLink share nothing. Pairs on PCIe may, and NVML does not say enough to tell.
 */
static int add_pairs(struct planner *self, const struct gpu_test *test) {
  int count = self->machine->count;
  for (int round = 0; round < schedule_rounds(count); round++) {
    int forward = self->rounds++, backward = self->rounds++;
    for (int a = 0; a < count; a++) {
      int b = schedule_partner(count, round, a);
      if (b > a && (add_task(self, test, a, b, forward) < 0 ||
                    (!test->two_way && add_task(self, test, b, a, backward) < 0)))
        return -1;
    }
  }
  return 0;
}

static int add_fans(struct planner *self, const struct gpu_test *test) {
  bool inwards = test->shape == SHAPE_FAN_IN;
  for (int gpu = 0; gpu < self->machine->count && self->machine->count > 1; gpu++)
    if (add_task(self, test, inwards ? GPU_ALL : gpu, inwards ? gpu : GPU_ALL, -1) < 0)
      return -1;
  return 0;
}

static int add_test(struct planner *self, const struct gpu_test *test) {
  switch (test->shape) {
  case SHAPE_LINKS:
    return add_host_links(self, test) < 0 ? -1 : add_pairs(self, test);
  case SHAPE_CROWD:
    return add_host_links(self, test);
  default:
    return add_fans(self, test);
  }
}

static int compare_rounds(const void *left, const void *right) {
  const struct gpu_task *a = left, *b = right;
  return a->round != b->round ? a->round - b->round : a->src + a->dst - b->src - b->dst;
}

static int check_selection(uint64_t set, const char *key, int count, struct error *error) {
  if (count < GPU_MAX && set >> count)
    return error_set(error, "%s: there is no gpu%d; this node has %d", key,
                     count + __builtin_ctzll(set >> count), count);
  return 0;
}

int gpu_plan_make(struct gpu_plan *plan, struct gpu_machine *machine,
                  const struct gpu_options *options, struct sweep *sweep, struct error *error) {
  size_t most = (size_t)gpu_test_count * (machine->count + 1) * machine->count;
  *plan = (struct gpu_plan){.tasks = calloc(most, sizeof *plan->tasks)};
  struct planner self = {plan, machine, options, sweep, 0, error};
  if (!plan->tasks)
    return error_no_memory(error);
  if (check_selection(options->from, "From", machine->count, error) < 0 ||
      check_selection(options->to, "To", machine->count, error) < 0)
    return -1;
  machine->named_gpus = options->from | options->to ? options->from | options->to : UINT64_MAX;
  for (int test = 0; test < gpu_test_count; test++)
    if (options->tests >> test & 1 && add_test(&self, &gpu_tests[test]) < 0)
      return -1;
  if (!plan->count && !options->nccl_tests)
    return error_set(error, "Tests, From and To leave nothing to measure on this node's %d GPUs",
                     machine->count);
  if (plan->count)
    qsort(plan->tasks, plan->count, sizeof *plan->tasks, compare_rounds);
  gpu_plan_describe_links(plan, machine, sweep);
  return 0;
}

void gpu_plan_describe_links(const struct gpu_plan *plan, const struct gpu_machine *machine,
                             struct sweep *sweep) {
  for (const struct gpu_task *task = plan->tasks; task < plan->tasks + plan->count; task++) {
    const int ends[] = {task->src, task->dst};
    for (int i = 0; i < 2; i++)
      if (task->links[i] >= 0)
        gpu_route_describe(machine, task->test, ends[i], ends[!i], task->bytes,
                           &sweep->links[task->links[i]]);
  }
}

size_t gpu_plan_round_end(const struct gpu_plan *plan, size_t first) {
  size_t end = first;
  while (end < plan->count && plan->tasks[end].round == plan->tasks[first].round)
    end++;
  return end;
}

static void report_left_out(struct sweep *sweep, const struct gpu *gpu, const char *medium) {
  sweep_add_record(
      sweep, json_pack("{ss ss ss}", "kind", "left_out", "device", gpu->name, "medium", medium));
}

void gpu_plan_report_left_out(const struct gpu_plan *plan, const struct gpu_machine *machine,
                              const struct gpu_options *options, struct sweep *sweep) {
  uint64_t paired = 0;
  for (const struct gpu_task *task = plan->tasks; task < plan->tasks + plan->count; task++)
    if (task->src >= 0 && task->dst >= 0)
      paired |= GPU_BIT(task->src) | GPU_BIT(task->dst);
  for (int i = 0; i < machine->count && (options->from || options->to); i++) {
    const struct gpu *gpu = &machine->gpus[i];
    if (!gpu_is_available(gpu))
      continue;
    if (!(machine->named_gpus & GPU_BIT(i)))
      report_left_out(sweep, gpu, gpu_host_link_medium(gpu));
    if (gpu->design_nvlinks && machine->count > 1 && !(paired & GPU_BIT(i)))
      report_left_out(sweep, gpu, "nvlink");
  }
}
