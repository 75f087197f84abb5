/* Which GPU links a sweep measures, with what, and which of them side by side. */
#ifndef GPU_PLAN_H
#define GPU_PLAN_H

#include "task.h"

struct gpu_plan {
  struct gpu_task *tasks; /* sorted by round; the caller frees it */
  size_t count;
};

/* Adds the links to `sweep`, and notes in `machine` what buffers each GPU needs. */
int gpu_plan_make(struct gpu_plan *plan, struct gpu_machine *machine,
                  const struct gpu_options *options, struct sweep *sweep, struct error *error);

/* The index after the last task of the round that starts at `first`. */
size_t gpu_plan_round_end(const struct gpu_plan *plan, size_t first);

/* Brings the links' designs up to date with what measuring has shown. */
void gpu_plan_describe_links(const struct gpu_plan *plan, const struct gpu_machine *machine,
                             struct sweep *sweep);

/* Adds a "left_out" record for each kind of a GPU's links of which From and To leave none. */
void gpu_plan_report_left_out(const struct gpu_plan *plan, const struct gpu_machine *machine,
                              const struct gpu_options *options, struct sweep *sweep);

#endif
