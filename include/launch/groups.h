/* Which leaf switch each host is on: from the option Groups, or from Slurm's topology. */
#ifndef LAUNCH_GROUPS_H
#define LAUNCH_GROUPS_H

#include "launch/fabric.h"

/* Reads the option, for every rail that it names. */
int groups_read(struct fabric *fabric, struct error *error);

/* Takes the leaves from what `scontrol show topology` prints, if it shows several. */
int groups_adopt_topology(struct fabric *fabric, const char *text, struct error *error);

/* Gives each host its leaf on the fabric's rail. */
void groups_apply(struct fabric *fabric);

#endif
