/* Tells the ports of the fabric from those that are none of our business. */
#ifndef PORT_ROLES_H
#define PORT_ROLES_H

#include "port.h"

/* Sets the role in each port's memory. */
void port_assign_roles(struct port_host *host);

/* Whether they are ports of the same model of card, on the same kind of network. */
bool port_is_like(const struct port *a, const struct port *b);

bool port_is_judged(const struct port *port);

/* Whether it is judged, and up. */
bool port_is_in_service(const struct port *port);

/* ".1" of "0000:18:00.1". */
const char *port_function(const struct port *port);

/* The first judged port that shares this one's PCIe link. It answers for their card. */
const struct port *port_first_of_card(const struct port_host *host, const struct port *port);

#endif
