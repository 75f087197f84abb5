/* Tells the judge which hosts and ports a sweep has found down. */
#ifndef MPI_HOST_CHECKS_H
#define MPI_HOST_CHECKS_H

#include "launch/fabric.h"

int fabric_add_checks(const struct fabric *fabric, struct sweep *sweep,
                      const struct sweep *previous, struct error *error);

#endif
