/* One run of linkprobe for a config block. */
#ifndef SWEEP_CALL_H
#define SWEEP_CALL_H

#include "model/sweep.h"
#include "os/child.h"
#include "settings.h"

struct sweep_call {
  const struct sweep_config *config;
  bool health;
  bool follow_up;
  struct watch watch;
};

/* Fills the empty `sweep`, which the caller clears on failure too. `records_fd` is -1 at first;
 * after that it is a memory file with the last run's records, which linkprobe gets back. */
int sweep_call_run(const struct sweep_call *call, int *records_fd, struct sweep *sweep,
                   struct error *error);

#endif
