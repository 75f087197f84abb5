/* An agent's rank processes. */
#ifndef NCCL_SLOTS_H
#define NCCL_SLOTS_H

#include "gpus.h"

#include <sys/types.h>

struct nccl_slot {
  pid_t pid;           /* 0 while it has no process */
  int orders_fd;       /* closed when it is told to stop */
  int step;            /* of its last order */
  int collectives;     /* that its last order queues */
  double told_seconds; /* when it was told to stop; else 0 */
  bool is_killed;
};

struct nccl_slots {
  const struct nccl_settings *settings;
  const char *argument; /* the settings as text */
  const struct nccl_gpus *gpus;
  struct nccl_slot slots[NCCL_MAX_SLOTS];
};

/* Sets the variables that all ranks get. */
void nccl_slots_prepare(const struct nccl_slots *self);

/* Passes an order to the rank in its slot, which is started if there is none. */
void nccl_slots_pass(struct nccl_slots *self, const struct nccl_order *order);

/* Reports the ranks that have died, and kills those that are slow to stop. */
void nccl_slots_tend(struct nccl_slots *self);

/* Returns when the ranks have let go of their GPUs, or are stuck in the driver. */
void nccl_slots_stop_all(struct nccl_slots *self);

#endif
