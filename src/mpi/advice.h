/* What the user of an allocation should do about the faults that were found in it. */
#ifndef MPI_ADVICE_H
#define MPI_ADVICE_H

#include "launch/fabric.h"

/* Adds the record "exclude": the hosts to avoid, as Slurm takes them. */
int advice_add(const struct fabric *fabric, struct sweep *sweep, struct error *error);

#endif
