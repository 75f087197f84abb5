/* The GPU of each of an agent's slots. */
#ifndef NCCL_GPUS_H
#define NCCL_GPUS_H

#include "../messages.h"
#include "cuda/claim.h"

struct nccl_gpus {
  int count; /* of slots */
  bool are_shared;
  bool knows_own_processes;
  struct nccl_gpu described[NCCL_MAX_SLOTS];
  struct gpu_claim claims[NCCL_MAX_SLOTS];
};

/* Deals the GPUs out to the slots, and finds out which of them are free. With too few for
 * ranks_per_host and no sharing, there are fewer slots. */
int nccl_gpus_choose(struct nccl_gpus *gpus, const struct nccl_settings *settings,
                     struct error *error);

/* Call it once every rank has its context. */
void nccl_gpus_count_own_processes(struct nccl_gpus *gpus, const struct nccl_settings *settings);

/* Fails if a job has come to a GPU that is in use. */
int nccl_gpus_check_for_jobs(struct nccl_gpus *gpus, const struct nccl_settings *settings,
                             struct error *error);

#endif
