/* A host's RDMA ports on one kind of network form a group, which stands for what they have in
 * common: their switch, their subnet manager, the host's settings. */
#ifndef PORT_GROUPS_H
#define PORT_GROUPS_H

#include "model/sweep.h"
#include "port.h"

/* Observes each group that has several ports. Call it before its members are observed. */
void port_groups_observe(const struct port_host *host, struct sweep *sweep);

/* Declares that the observation added last lies within that of the port's group, if it has one. */
void port_groups_join(const struct port *port, struct sweep *sweep);

/* Whether the link is up, and no subnet manager has made the port active. */
bool port_awaits_manager(const struct port *port);

#endif
