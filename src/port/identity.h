/* Pairs this sweep's ports with those that earlier sweeps remember. The kernel numbers devices in
 * the order that it finds them, so a card that is missing at a boot renames those after it. */
#ifndef PORT_IDENTITY_H
#define PORT_IDENTITY_H

#include "memory.h"
#include "model/observation.h"

/* Gives each port its memory, and adds the fabric ports that are remembered but gone. */
int port_identify(struct port_host *host, const struct port_memories *memories,
                  const struct port_choice *choice, struct error *error);

/* What the judge's memory of a port follows. A cable that was in use still is, but a new model has
 * no best rate, a new slot no best PCIe link, and a new card no losses or errors. */
struct hardware_id port_as_model(const struct port *port);
struct hardware_id port_as_slot(const struct port *port);
struct hardware_id port_as_card(const struct port *port);

#endif
