#include "port_findings.h"

#include "base/text.h"
#include "link_design.h"

#include <string.h>

#define TRANSPORT_PART "mpi_transport"

static const struct gauge transport_gauge = {"transport", OBSERVED_STATE, .medium = "network",
                                             .only_warns = true};

static void add_evidence(const struct fabric *fabric, int host, struct sweep *sweep) {
  const struct host_port *port = &fabric->hosts[host].port;
  bool is_of_another_rail = *fabric->rail && strcmp(port->name, fabric->rail) != 0;
  if (!*port->status || port->is_bypassed || is_of_another_rail)
    return;
  char text[STATUS_SIZE];
  snprintf(text, sizeof text, "its port %s is %s", port->name, port->status);
  sweep_add_evidence(sweep, fabric_port_name(fabric, host).text, text);
}

static bool misses_its_port(const struct host *host) {
  const struct host_port *port = &host->port;
  bool is_slowed_by_tcp =
      host->went_by_tcp && port->is_rdma && link_design_outruns_tcp(port->bytes_per_second);
  return host->state == LINK_OK && (port->is_bypassed || is_slowed_by_tcp);
}

static void warn(const struct host *first, int count, struct sweep *sweep) {
  const struct host_port *port = &first->port;
  struct observation *transport = sweep_observe(sweep, &transport_gauge, TRANSPORT_PART, NULL);
  transport->seen = LINK_DEGRADED;
  TEXT_COPY(transport->signature, port->is_bypassed ? "bypassed" : "tcp");
  observation_say(transport,
                  "the ports of %d host%s are not what is measured: %s has %s, %s, and MPI's data ",
                  count, count == 1 ? "" : "s", first->label, port->name, port->status);
  if (!port->is_bypassed)
    observation_say(transport, "took it as TCP, without RDMA");
  else if (*port->bypass)
    observation_say(transport, "went through %s", port->bypass);
  else
    observation_say(transport, "went another way");
  if (port->is_rdma)
    observation_say(transport, "; use an MPI that runs on UCX or libfabric's RDMA providers");
}

static bool has_measured_the_network(const struct sweep *sweep) {
  for (size_t i = 0; i < sweep->link_count; i++)
    if (link_was_measured(&sweep->links[i]) && strcmp(sweep->links[i].medium, "memory") != 0)
      return true;
  return false;
}

void port_findings_add(const struct fabric *fabric, const struct run *run) {
  struct sweep *sweep = run->sweep;
  const struct host *first = NULL;
  int count = 0;
  for (int i = 0; i < fabric->host_count; i++) {
    add_evidence(fabric, i, sweep);
    if (!misses_its_port(&fabric->hosts[i]))
      continue;
    if (!first)
      first = &fabric->hosts[i];
    count++;
  }
  if (first)
    warn(first, count, sweep);
  else if (recall_is_open(run->recall, &transport_gauge, TRANSPORT_PART) &&
           has_measured_the_network(sweep))
    sweep_observe(sweep, &transport_gauge, TRANSPORT_PART, NULL)->seen = LINK_OK;
}
