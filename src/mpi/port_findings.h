/* What a sweep says of the hosts' ports, beside its readings. */
#ifndef MPI_PORT_FINDINGS_H
#define MPI_PORT_FINDINGS_H

#include "launch/fabric.h"

/* Gives each port's status as evidence, and warns if the readings are not those of the ports. */
int port_findings_add(const struct fabric *fabric, struct sweep *sweep,
                      const struct sweep *previous, struct error *error);

#endif
