/* Turns the findings on a host's ports into a sweep's checks. */
#ifndef PORT_CHECKS_H
#define PORT_CHECKS_H

#include "port.h"
#include "run/probe.h"

/* Also sets each port's `state`. `wanted_count` is how many fabric ports must be up, or 0. */
int port_add_checks(struct port_host *host, int wanted_count, struct run *run, struct error *error);

#endif
