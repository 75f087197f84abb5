/* The faults that a host's blocks have stored. */
#ifndef KNOWN_FAULTS_H
#define KNOWN_FAULTS_H

#include "model/sweep.h"

struct known_faults {
  struct known_fault *items; /* the caller frees it */
  size_t count;
};

/* Returns false if memory runs out. */
bool known_faults_add(struct known_faults *faults, const struct known_fault *fault);

/* Adds those that recent sweeps of the probe `command`, such as "gpu", have found on any kind of
 * link but `own_medium`. They are put down to `plugin`. A folder or a file that cannot be read has
 * none. */
void known_faults_read(struct known_faults *faults, const char *state_dir, const char *command,
                       const char *plugin, const char *own_medium);

#endif
