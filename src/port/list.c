#include "list.h"

#include "base/text.h"
#include "model/part_names.h"
#include "sysfs/file.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* Virtual ones included. */
#define MAX_FUNCTIONS 8192

struct port *port_add(struct port_host *host, const char *name, struct error *error) {
  if (host->count == PORT_MAX) {
    error_format(error, "this host has more than %d ports", PORT_MAX);
    return NULL;
  }
  struct port *port = &host->ports[host->count++];
  *port = (struct port){.failed_counter = COUNTER_ABSENT};
  TEXT_COPY(port->name, name);
  text_make_printable(port->name);
  for (int i = 0; i < COUNTER_COUNT; i++)
    port->counters[i] = COUNTER_ABSENT;
  return port;
}

struct port *port_by_name(const struct port_host *host, const char *name) {
  FOR_EACH_PORT(port, host) {
    if (strcmp(port->name, name) == 0)
      return port;
  }
  return NULL;
}

bool port_is_ignored(const struct port_choice *choice, const char *name) {
  struct part_name device = part_device(name);
  char first_port[PART_SIZE];
  char patterns[PORT_LIST_SIZE];
  snprintf(first_port, sizeof first_port, "%s:1", name);
  TEXT_COPY(patterns, choice->ignored);
  for (char *rest = patterns, *pattern; (pattern = strtok_r(rest, ",", &rest));)
    if (fnmatch(pattern, name, FNM_CASEFOLD) == 0 ||
        fnmatch(pattern, device.text, FNM_CASEFOLD) == 0 ||
        fnmatch(pattern, first_port, FNM_CASEFOLD) == 0)
      return true;
  return false;
}

static struct port *add_at(struct port_host *host, const struct port_address *address,
                           bool has_several, struct error *error) {
  char name[PART_SIZE];
  TEXT_COPY(name, address->device);
  if (has_several)
    TEXT_APPEND(name, ":", "%d", address->number);
  struct port *port = port_add(host, name, error);
  if (!port)
    return NULL;
  port->address = *address;
  TEXT_COPY(port->identity.bus_id,
            sysfs_link_name(sysfs_device_folder(address).text, "device").text);
  return port;
}

static int add_devices(struct port_host *host, struct error *error) {
  struct port_address *addresses = calloc(MAX_FUNCTIONS, sizeof *addresses);
  if (!addresses)
    return error_no_memory(error);
  int count = port_rdma_addresses(addresses, MAX_FUNCTIONS);
  int status = 0;
  if (count == MAX_FUNCTIONS)
    status = error_set(error, "this host has %d RDMA ports or more", MAX_FUNCTIONS);
  for (int i = 0; i < count && status == 0; i++) {
    const struct port_address *address = &addresses[i];
    bool has_several = address->number > 1 || (i + 1 < count && address[1].number > 1);
    if (!port_is_virtual(address) && !add_at(host, address, has_several, error))
      status = -1;
  }
  free(addresses);
  return status;
}

/* A device's name without a port stands for its first. */
static struct port *add_named(struct port_host *host, const char *name, struct error *error) {
  struct port_address address;
  bool exists = port_find(name, &address);
  FOR_EACH_PORT(port, host) {
    bool is_there = exists && port->address.number == address.number &&
                    strcmp(port->address.device, address.device) == 0;
    if (is_there || strcasecmp(port->name, name) == 0)
      return port;
  }
  if (exists)
    return add_at(host, &address, address.number > 1, error);
  struct port *port = port_add(host, name, error);
  if (port)
    port->is_gone = true;
  return port;
}

int port_list(struct port_host *host, const struct port_choice *choice, struct error *error) {
  if (add_devices(host, error) < 0)
    return -1;
  FOR_EACH_PORT(port, host) {
    port->is_ignored = port_is_ignored(choice, port->name);
  }
  char names[PORT_LIST_SIZE];
  TEXT_COPY(names, choice->named);
  for (char *rest = names, *name; (name = strtok_r(rest, ",", &rest));) {
    struct port *port = add_named(host, name, error);
    if (!port)
      return -1;
    port->is_named = true;
    port->is_ignored = false;
  }
  return 0;
}
