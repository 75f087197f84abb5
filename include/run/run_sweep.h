/* One sweep, from the lock to the stored verdicts. */
#ifndef RUN_SWEEP_H
#define RUN_SWEEP_H

#include "run/probe.h"
#include "store/state_folder.h"

enum exit_status { EXIT_HEALTHY, EXIT_FAULT, EXIT_ERROR, EXIT_COULD_NOT_TELL };

/* Returns the exit status, or -1. The caller prints and clears `result`. A plugin's run prints the
 * whole state itself, and leaves `result` empty. */
int run_sweep(const struct probe *probe, const struct sweep_options *options, struct sweep *result,
              struct error *error);

/* Healthy needs proof: something was measured or read, and nothing that was is low. */
enum exit_status sweep_exit_status(const struct sweep *sweep, bool is_health_run);

/* The StateDir option, or its default. */
const char *state_dir_path(const struct sweep_options *options);

/* Opens the state folder and then becomes the probes' user. `folder` is NULL for a user who keeps
 * no state. */
int enter_state_folder(const struct sweep_options *options, struct state_folder **folder,
                       struct error *error);

#endif
