#include "retests.h"

#include <stdlib.h>

static bool needs_retest(const struct gpu_task *task, const bool *is_low,
                         const struct sweep *sweep) {
  bool has_low_link = false;
  for (int i = 0; i < 2; i++)
    has_low_link |= task->links[i] >= 0 && is_low[task->links[i]];
  /* Beside a job's traffic a link cannot be convicted, so a retest would only cost the job more. */
  return has_low_link && !gpu_task_link(task, sweep)->reading.doubt;
}

static int retest_round(struct gpu_runner *self, size_t first, size_t end, const bool *is_low,
                        struct error *error) {
  const struct gpu_task *tasks = self->plan.tasks;
  for (size_t i = first; i < end; i++) {
    if (!needs_retest(&tasks[i], is_low, self->client.run->sweep))
      continue;
    probe_progress(self->client.run, "retest", i, self->plan.count);
    if (tasks[i].test->shape == SHAPE_CROWD)
      return gpu_runner_run(self, &tasks[first], end - first, error);
    if (gpu_runner_run(self, &tasks[i], 1, error) < 0)
      return -1;
  }
  return 0;
}

int gpu_retest_links(struct gpu_runner *self, const size_t *indices, size_t count,
                     struct error *error) {
  const struct sweep *sweep = self->client.run->sweep;
  bool *is_low = calloc(sweep->link_count, sizeof *is_low);
  if (!is_low)
    return error_no_memory(error);
  for (size_t i = 0; i < count; i++)
    is_low[indices[i]] = true;
  self->is_retesting = true;
  int status = 0;
  for (size_t first = 0, end; first < self->plan.count && status == 0; first = end) {
    end = gpu_plan_round_end(&self->plan, first);
    status = retest_round(self, first, end, is_low, error);
  }
  free(is_low);
  return status;
}
