/* What is observed of a port and of its card, and the words for what the judge finds wrong. */
#ifndef PORT_GAUGES_H
#define PORT_GAUGES_H

#include "model/observation.h"
#include "sysfs/device.h"

/* Errors keep rising from this rate on. */
#define PORT_HIGH_ERRORS_PER_HOUR 20

extern const struct gauge port_state_gauge, port_rate_gauge, port_flaps_gauge, port_errors_gauge;
extern const struct gauge port_hang_gauge, port_unused_gauge, port_count_gauge;
extern const struct gauge card_pcie_gauge, card_errors_gauge, card_slot_gauge;

/* NULL-terminated. */
extern const struct gauge *const port_gauges[];

/* Each generation doubles what a lane carries. The text, "Gen5 x16", has what is known. */
struct level pcie_level(struct pcie_link link);

#endif
