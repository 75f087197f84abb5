#include "log.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

/* What follows `words` in `line`, or NULL. */
static const char *after(const char *line, const char *words) {
  const char *at = strstr(line, words);
  return at ? at + strlen(words) : NULL;
}

/* " [0]mlx5_0:1/IB [1]mlx5_1:2/RoCE [RO]; OOB eth0:10.0.0.1<0>", or " [0]eth0:10.0.0.1<0>".
 * As everywhere in the suite, a device's first port has the device's name. */
static void take_devices(const char *list, char names[][NCCL_PORT_SIZE], bool are_rdma) {
  for (const char *at = list; (at = strchr(at, '[')); at++) {
    char *end;
    unsigned long number = strtoul(at + 1, &end, 10);
    if (end == at + 1 || *end != ']' || number >= NCCL_LOG_MAX_DEVICES)
      continue;
    const char *name = end + 1;
    int length = (int)strspn(name, NAME_LETTERS);
    long port = are_rdma && name[length] == ':' ? strtol(name + length + 1, NULL, 10) : 1;
    snprintf(names[number], NCCL_PORT_SIZE, "%.*s", length, name);
    if (port > 1)
      text_append(names[number], NCCL_PORT_SIZE, ".", "%ld", port);
  }
}

static void use_port(struct nccl_log *log, const char *name) {
  log->has_several_ports |= !*name || (*log->route.port && strcmp(log->route.port, name) != 0);
  TEXT_COPY(log->route.port, log->has_several_ports ? "" : name);
}

static int network_named(const char *name) {
  return text_starts_with(name, "Socket") ? NCCL_VIA_SOCKET : NCCL_VIA_RDMA;
}

/* "IB/3/GDRDMA", "Socket/0/Shared" or "AWS Libfabric/1(4)/GDRDMA". */
static void take_network(struct nccl_log *log, const char *path) {
  int network = network_named(path);
  log->route.transports |= network;
  if (strstr(path, "/GDRDMA"))
    log->route.transports |= NCCL_VIA_GPUDIRECT;
  const char *device = after(path, "/");
  unsigned long number = device ? strtoul(device, NULL, 10) : NCCL_LOG_MAX_DEVICES;
  if (number >= NCCL_LOG_MAX_DEVICES)
    use_port(log, "");
  else if (network == NCCL_VIA_SOCKET)
    use_port(log, log->interfaces[number]);
  else
    use_port(log, log->rdma_ports[number]);
}

/* "Channel 00/0 : 3[3] -> 4[4] via P2P/CUMEM", where 3 and 4 are ranks. */
static void take_connection(struct nccl_log *log, const char *line, const char *path) {
  const char *peer = after(line, " -> ");
  if (text_starts_with(path, "COLLNET/")) {
    log->route.transports |= NCCL_VIA_COLLNET;
  } else if (text_starts_with(path, "NET/")) {
    take_network(log, after(path, "NET/"));
  } else if (peer && text_starts_with(path, "P2P")) {
    log->route.transports |= NCCL_VIA_P2P;
  } else if (peer &&
             (text_starts_with(path, "SHM") || text_starts_with(path, "direct shared memory"))) {
    log->route.transports |= NCCL_VIA_SHM;
    log->route.shm_peers |= (int64_t)(UINT64_C(1) << strtoul(peer, NULL, 10) % 64);
  }
}

void nccl_log_take_line(struct nccl_log *log, const char *line) {
  const char *rest;
  if ((rest = after(line, "NCCL WARN "))) {
    if (!*log->warning)
      snprintf(log->warning, sizeof log->warning, "%.*s", (int)strcspn(rest, "\n"), rest);
  } else if ((rest = after(line, " via "))) {
    take_connection(log, line, rest);
  } else if ((rest = after(line, "NET/IB : Using"))) {
    take_devices(rest, log->rdma_ports, true);
  } else if ((rest = after(line, "NET/Socket : Using"))) {
    take_devices(rest, log->interfaces, false);
  } else if ((rest = after(line, "Using network "))) {
    log->route.network = network_named(rest);
  } else if ((rest = strstr(line, " nvls channels"))) {
    while (rest > line && isdigit((unsigned char)rest[-1]))
      rest--;
    if (strtol(rest, NULL, 10) > 0)
      log->route.transports |= NCCL_VIA_NVLS;
  }
}

void nccl_log_forget_communicator(struct nccl_log *log) {
  log->route = (struct nccl_route){.network = log->route.network};
  log->has_several_ports = false;
  *log->warning = '\0';
}
