/* A sweep that fails outright stores no state. Its error is kept beside the state, so that
 * `linkprobe status` does not go on vouching for the readings before it. */
#ifndef HISTORY_FAILURE_H
#define HISTORY_FAILURE_H

#include "store/state_folder.h"

#define FAILURE_SUFFIX ".failed"

struct failure {
  double wall_seconds; /* 0 if there has been none */
  struct error error;
};

/* It reports no problem of its own, because the caller has one to report already. */
void failure_save(struct state_folder *folder, const char *state_name, const struct error *error);

/* The last one, however old. */
struct failure failure_load(struct state_folder *folder, const char *state_name);

#endif
