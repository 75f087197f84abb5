/* Keeps a thread and its host memory on a GPU's own NUMA node. */
#ifndef CUDA_AFFINITY_H
#define CUDA_AFFINITY_H

#include "cuda/driver.h"

#include <stdbool.h>

/* The node nearest to the GPU, or -1 if the system does not say. */
int gpu_affinity_node(nvmlDevice_t device);

/* The CPU socket that holds `node`, or -1 if no single one does. */
int gpu_affinity_socket(int node);

/* Binds this thread to the CPUs of `node`. Returns false if the node has none that we may use. */
bool gpu_affinity_bind(int node);

/* `size` bytes in huge pages where possible, resident on `node` (any, for -1), and never freed.
 * `is_local` says whether the system let us have them there. */
void *gpu_affinity_allocate(int node, size_t size, bool *is_local, struct error *error);

/* Moves host memory out of the CPU's caches, so that the next copy meets DRAM. */
void gpu_affinity_evict(const void *memory, size_t size);

#endif
