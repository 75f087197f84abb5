/* Finds out why a launch did not reach its hosts, by trying them apart. */
#ifndef LAUNCH_ROLL_CALL_H
#define LAUNCH_ROLL_CALL_H

#include "launch/launcher.h"

/* Sets aside each of `hosts` that starts no process: as down if nothing comes from it, and as
 * skipped if it refuses the login. Returns how many did start one. */
int roll_call(struct run *run, struct fabric *fabric, const int *hosts, int count,
              struct error *error);

#endif
