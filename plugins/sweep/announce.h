/* Turns what has changed into collectd's notifications and log lines. */
#ifndef SWEEP_ANNOUNCE_H
#define SWEEP_ANNOUNCE_H

#include "model/sweep.h"
#include "settings.h"

/* Announces the faults, skips and notices that `after` adds to `before`, and the recoveries. */
void announce_changes(const struct sweep_config *config, const struct sweep *before,
                      const struct sweep *after);

#endif
