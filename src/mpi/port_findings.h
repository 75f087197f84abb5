/* What a sweep says of the hosts' ports, beside its readings. */
#ifndef MPI_PORT_FINDINGS_H
#define MPI_PORT_FINDINGS_H

#include "launch/fabric.h"
#include "run/probe.h"

/* Gives each port's status as evidence, and warns if the readings are not those of the ports. */
void port_findings_add(const struct fabric *fabric, const struct run *run);

#endif
