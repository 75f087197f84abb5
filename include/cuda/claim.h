/* How every worker yields a GPU to jobs. It asks NVML, which disturbs none of them.
 *
 *   if (gpu_claim_obstacle(&claim)) leave the GPU alone
 *   gpu_claim_opening(&claim); make the context; gpu_claim_opened(&claim);
 *   every GPU_CLAIM_CHECK_SECONDS: if (gpu_claim_obstacle(&claim)) end the process
 */
#ifndef CUDA_CLAIM_H
#define CUDA_CLAIM_H

#include "cuda/driver.h"
#include "cuda/limits.h"

#include <stdbool.h>

struct gpu_claim {
  /* The caller's. */
  nvmlDevice_t device;
  size_t buffer_bytes; /* what the probe would allocate */
  bool beside_jobs;    /* WhenBusy "probe" */
  bool exclusive_too;  /* no job can start meanwhile */

  /* Kept by the functions below. */
  bool has_job;           /* at the last gpu_claim_obstacle() */
  bool is_open;           /* the probe has its context */
  unsigned own_processes; /* how many of those that NVML lists are the probe's */
  unsigned processes_before;
};

/* NULL if the probe may go on, else words to follow the GPU's name: "runs a job". */
const char *gpu_claim_obstacle(struct gpu_claim *claim);

/* Call these around the making of a context. NVML's process ids may be another namespace's, so
 * only counting before and after tells whether the probe is listed itself. */
void gpu_claim_opening(struct gpu_claim *claim);
void gpu_claim_opened(struct gpu_claim *claim);

/* For several ranks on one GPU, once all have their contexts: whatever NVML lists now is the
 * probe's, but for a job that was there before. */
void gpu_claim_count_ranks(struct gpu_claim *claim);

#endif
