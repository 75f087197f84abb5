/* What the user of an allocation should do about the faults that were found in it. */
#ifndef MPI_ADVICE_H
#define MPI_ADVICE_H

#include "run/probe.h"

/* Inside an allocation, adds the record "exclude": the hosts to avoid, as Slurm takes them. */
int advice_add(struct run *run, struct error *error);

#endif
