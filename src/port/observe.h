/* Tells the judge what was read of a host's ports. It reads no file. */
#ifndef PORT_OBSERVE_H
#define PORT_OBSERVE_H

#include "port.h"
#include "run/probe.h"

/* `wanted_count` is how many fabric ports must be up, or 0. */
void port_observe(const struct port_host *host, int wanted_count, struct run *run);

/* Whether its state is observed: it is a port of the fabric, or may be for all that is known. */
bool port_is_watched(const struct port *port);

#endif
