/* The GPUs that earlier sweeps have found, in the driver's order. Those that have gone for good
 * come last, since the NVLinks that led to them are down by no fault. */
#ifndef GPU_KNOWN_H
#define GPU_KNOWN_H

#include "machine.h"

/* How many GPUs the node has. */
extern const struct gauge gpu_count_gauge;
#define GPU_COUNT_HARDWARE "node"

void gpu_known_load(struct gpu_machine *machine, const struct run *run);
void gpu_known_save(const struct gpu_machine *machine, struct facts *facts);

/* For the worker. */
void gpu_known_list(const struct gpu_machine *machine, struct gpu_hello_request *hello);

/* Gives a GPU that cannot tell what it is the UUID and bus id that it had. */
void gpu_known_identify(struct gpu_machine *machine);

/* NULL if the driver does not list it. */
const struct gpu *gpu_by_uuid(const struct gpu_machine *machine, const char *uuid);

#endif
