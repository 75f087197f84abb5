/* All of a plugin that runs `linkprobe COMMAND` on a schedule and publishes its records.
 * Each plugin links its own copy of this code. */
#ifndef SWEEP_PLUGIN_H
#define SWEEP_PLUGIN_H

#include "run/options.h"

struct sweep_plugin {
  const char *name;  /* "gpu_p2p" */
  const char *block; /* "Probe" */
  const struct option_set *options;
};

/* For module_register(). */
void sweep_plugin_register(const struct sweep_plugin *plugin);

#endif
