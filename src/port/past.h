/* What one sweep leaves for the next, in the sweep's notes. */
#ifndef PORT_PAST_H
#define PORT_PAST_H

#include "recall.h"
#include "run/probe.h"

struct port_past {
  struct port_memories memories;
  char boot_id[40];         /* of this boot */
  double read_wall_seconds; /* about when the last sweep was; 0 if there was none */
  struct port_choice block; /* what collectd's block says, if one has run lately */
  bool has_block;
};

/* After a reboot, the memories come without what starts afresh. */
int port_past_load(struct port_past *past, const struct run *run, struct error *error);

/* Asks for the sweep to be stored only if there is news, since one runs every few seconds. */
void port_past_save(const struct port_past *past, const struct port_host *host, struct run *run);

void port_past_clear(struct port_past *past);

#endif
