#include "roles.h"

#include <math.h>
#include <string.h>

/* Fewer like ports than this do not show that a host's other ports are of less account. */
#define MIN_FABRIC_PORTS 4

bool port_is_like(const struct port *a, const struct port *b) {
  return strcmp(a->identity.model, b->identity.model) == 0 &&
         strcmp(a->identity.link_layer, b->identity.link_layer) == 0 &&
         (a->address.number > 0) == (b->address.number > 0);
}

bool port_is_judged(const struct port *port) {
  return port->memory.role == ROLE_FABRIC;
}

bool port_is_in_service(const struct port *port) {
  return port_is_judged(port) && port->status.link == PORT_UP;
}

static bool is_ethernet(const struct port *port) {
  return strcmp(port->identity.link_layer, "Ethernet") == 0;
}

static bool is_in_use(const struct port *port) {
  return port->memory.was_up && port->address.number && !port->is_ignored &&
         !port->memory.is_firmware_owned;
}

/* The like ports that are in use, and the best rate that any of them has had. */
struct family {
  int count;
  double bits_per_second;
};

static struct family family_of(const struct port_host *host, const struct port *port) {
  struct family family = {0};
  FOR_EACH_PORT(other, host) {
    if (!is_in_use(other) || !port_is_like(port, other))
      continue;
    family.count++;
    family.bits_per_second = fmax(family.bits_per_second, other->best_bits_per_second);
  }
  return family;
}

/* It carries the default route, and the host has a better port that does not. */
static bool is_management(const struct port_host *host, const struct port *port) {
  /* Its route goes when it does. */
  if (port->status.link != PORT_UP)
    return port->memory.role == ROLE_MANAGEMENT;
  if (!port->card.has_default_route)
    return false;
  double rate = port->best_bits_per_second;
  FOR_EACH_PORT(other, host) {
    double other_rate = other->best_bits_per_second;
    bool is_better = !is_ethernet(other) || other_rate > rate ||
                     (other_rate == rate && !port_is_like(port, other));
    if (is_in_use(other) && !other->card.has_default_route && is_better)
      return true;
  }
  return false;
}

/* It is one of a few beside twice as many of another kind, which are faster or not Ethernet. */
static bool is_storage(const struct port_host *host, const struct family *families, size_t index) {
  const struct family *own = &families[index];
  for (size_t i = 0; i < host->count; i++) {
    bool outnumbers = families[i].count >= MIN_FABRIC_PORTS && families[i].count >= 2 * own->count;
    bool is_faster = own->bits_per_second && families[i].bits_per_second > own->bits_per_second;
    bool is_special = is_ethernet(&host->ports[index]) && !is_ethernet(&host->ports[i]);
    if (outnumbers && (is_faster || is_special))
      return true;
  }
  return false;
}

static enum port_role role_of(const struct port_host *host, const struct family *families,
                              size_t index) {
  const struct port *port = &host->ports[index];
  if (port->is_named)
    return ROLE_FABRIC;
  if (port->is_ignored)
    return ROLE_IGNORED;
  if (!port->memory.was_up)
    return ROLE_UNCABLED;
  if (port->memory.is_firmware_owned || is_management(host, port))
    return ROLE_MANAGEMENT;
  if (is_storage(host, families, index))
    return ROLE_STORAGE;
  return ROLE_FABRIC;
}

void port_assign_roles(struct port_host *host) {
  struct family families[PORT_MAX];
  for (size_t i = 0; i < host->count; i++)
    families[i] = family_of(host, &host->ports[i]);
  for (size_t i = 0; i < host->count; i++)
    host->ports[i].memory.role = role_of(host, families, i);
}

const char *port_function(const struct port *port) {
  return strchrnul(port->identity.bus_id, '.');
}

static bool on_one_card(const struct port *a, const struct port *b) {
  size_t length = (size_t)(port_function(a) - a->identity.bus_id);
  if (*port_function(a) && strncmp(a->identity.bus_id, b->identity.bus_id, length + 1) == 0)
    return true;
  return a == b || (*a->address.device && strcmp(a->address.device, b->address.device) == 0);
}

const struct port *port_first_of_card(const struct port_host *host, const struct port *port) {
  FOR_EACH_PORT(other, host) {
    if (port_is_judged(other) && !other->is_gone && on_one_card(port, other))
      return other;
  }
  return port;
}
