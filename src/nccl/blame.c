#include "blame.h"

#include "base/text.h"
#include "known_faults.h"
#include "launch/fabric.h"

#include <string.h>

const char *nccl_known_fault_of(const struct nccl_rank *rank, const char *port) {
  const struct nccl_host *host = rank->host;
  if (*rank->gpu.known_fault)
    return rank->gpu.known_fault;
  if (!port)
    return NULL;
  if (*host->known_fault)
    return host->known_fault;
  char device[NCCL_PORT_SIZE];
  snprintf(device, sizeof device, "%.*s", (int)strcspn(port, "."), port);
  if (*host->hello.faulty_ports && (!*port || nccl_part_mentions(host->hello.faulty_ports, device)))
    return "rdma_port blames its port";
  return NULL;
}

void nccl_entrant_pass_parts(struct sweep *results, const struct nccl_layer *layer,
                             const struct nccl_entrant *entrant) {
  const struct nccl_rank *rank = entrant->rank;
  const struct nccl_host *host = rank->host;
  bool is_narrowed = !entrant->is_suspect || nccl_entrant_witness(entrant);
  enum part_way own_way = is_narrowed ? WAY_THROUGH : WAY_AFFECTED;
  if (!is_narrowed && entrant->partner_count == 1)
    sweep_pass(results, part_pair_name(rank->name, entrant->partners[0]->rank->name).text,
               PART_PAIR, WAY_THROUGH);
  bool has_port = layer->is_network && *entrant->port &&
                  (host->rank_count > 1 || rank->network == NCCL_VIA_RDMA);
  if (!*host->label || host->rank_count > 1)
    sweep_pass(results, rank->name, *host->label ? PART_RANK : PART_DEVICE,
               has_port ? WAY_AFFECTED : own_way);
  if (has_port) {
    char port[PART_SIZE];
    TEXT_COPY(port, host->label);
    TEXT_APPEND(port, ":", "%s", entrant->port);
    sweep_pass(results, port, PART_PORT, own_way);
  }
  char rail[PART_SIZE] = RAIL_PART;
  TEXT_APPEND(rail, "", "%s", entrant->port);
  if (has_port && *host->label && host->rank_count > 1)
    sweep_pass(results, rail, PART_GROUP, WAY_THROUGH);
  if (*host->label)
    sweep_pass(results, host->label, PART_DEVICE, layer->is_network ? own_way : WAY_THROUGH);
  sweep_pass(results, PART_ALL_LINKS, PART_ALL, WAY_THROUGH);
}

const char *nccl_entrant_doubt(const struct nccl_layer *layer, const struct nccl_entrant *entrant) {
  const struct nccl_entrant *witness = nccl_entrant_witness(entrant);
  const struct nccl_entrant *partner = witness ? witness : entrant->partners[0];
  if (entrant->rank->gpu.has_job || partner->rank->gpu.has_job)
    return "measured beside a job";
  if (!entrant->is_suspect)
    return NULL;
  const char *known = nccl_known_fault_of(entrant->rank, layer->is_network ? entrant->port : NULL);
  if (!known && !witness)
    known = nccl_known_fault_of(partner->rank, layer->is_network ? partner->port : NULL);
  if (known)
    return known;
  if (entrant->telling_meetings < 2)
    return "not retested";
  if (entrant->best.outcome == LINK_OK &&
      !nccl_hosts_share_a_leaf(entrant->rank->host, partner->rank->host))
    return "its partner is on another leaf";
  return NULL;
}
