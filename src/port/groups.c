#include "groups.h"

#include "base/parse.h"
#include "gauges.h"
#include "roles.h"

#include <string.h>

static const struct {
  const char *link_layer;
  const char *name;
} groups[] = {
    {"InfiniBand", "infiniband_ports"}, {"Ethernet", "ethernet_ports"}, {"", "rdma_ports"}};

static bool is_member(const struct port *port, size_t group) {
  return port_is_judged(port) && port->address.number &&
         strcmp(port->identity.link_layer, groups[group].link_layer) == 0;
}

bool port_awaits_manager(const struct port *port) {
  return strcasecmp(port->status.state, "INIT") == 0 ||
         strcasecmp(port->status.state, "ARMED") == 0;
}

static void observe(struct sweep *sweep, const struct gauge *gauge, size_t group,
                    const char *advice) {
  struct observation *observation = sweep_observe(sweep, gauge, groups[group].name, NULL);
  observation->gathers = GATHERS_ALL;
  observation->advice = advice;
}

static void observe_group(const struct port_host *host, size_t group, struct sweep *sweep) {
  int members = 0, waiting = 0, gone = 0;
  FOR_EACH_PORT(port, host) {
    if (!is_member(port, group))
      continue;
    members++;
    waiting += port_awaits_manager(port);
    gone += port->is_gone;
  }
  if (members < 2)
    return;
  const char *advice = "check their switch, and the host's configuration";
  if (2 * waiting >= members)
    advice = "the cables work; check the subnet manager and its configuration";
  else if (2 * gone >= members)
    advice = "check the driver";
  observe(sweep, &port_state_gauge, group, advice);
  observe(sweep, &port_rate_gauge, group, "check their switch and its configuration");
  observe(sweep, &card_pcie_gauge, group, "check the BIOS's settings");
  observe(sweep, &port_flaps_gauge, group,
          "check their switch, the subnet manager, and what configures the host's interfaces");
}

void port_groups_observe(const struct port_host *host, struct sweep *sweep) {
  for (size_t group = 0; group < COUNT_OF(groups); group++)
    observe_group(host, group, sweep);
}

void port_groups_join(const struct port *port, struct sweep *sweep) {
  if (sweep->is_overfull)
    return;
  const char *name = sweep->observations[sweep->observation_count - 1].name;
  for (size_t group = 0; group < COUNT_OF(groups); group++) {
    const struct observation *wider =
        is_member(port, group) ? sweep_find_observation(sweep, groups[group].name, name) : NULL;
    if (wider)
      sweep_observe_within(sweep, (size_t)(wider - sweep->observations));
  }
}
