/* How many NVLinks each GPU should have, and to where. NVML counts connectors, not links that were
 * ever meant to be up, so that comes from the catalogue, from other GPUs and from earlier sweeps.
 */
#ifndef GPU_NVLINK_H
#define GPU_NVLINK_H

#include "machine.h"

extern const struct gauge gpu_nvlinks_gauge;

/* Fills in each GPU's NVLink fields. */
void gpu_nvlink_survey(struct gpu_machine *machine, struct recall *recall);

/* Whether what the GPU says of its links means anything now. */
bool gpu_nvlink_can_be_read(const struct gpu_machine *machine, int index);

/* How many links are down that should be up: all of a GPU's, and those to one peer. */
int gpu_nvlink_missing(const struct gpu_machine *machine, int index);
int gpu_nvlink_missing_to(const struct gpu_machine *machine, int index, int peer);

/* How many links a copy between two GPUs should have. */
int gpu_nvlink_design_between(const struct gpu_machine *machine, int a, int b);
/* Whether it has any now. */
bool gpu_nvlink_joins(const struct gpu_machine *machine, int a, int b);

#endif
