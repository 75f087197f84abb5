/* Tells the judge which hosts and ports a sweep has found down. */
#ifndef MPI_HOSTS_DOWN_H
#define MPI_HOSTS_DOWN_H

#include "launch/fabric.h"
#include "run/probe.h"

void hosts_down_observe(const struct fabric *fabric, const struct run *run);

#endif
