#include "interface.h"

#include "base/text.h"
#include "sysfs/file.h"

#include <glob.h>
#include <net/if.h>
#include <string.h>

/* Such as a bridge, on a VLAN, on a bond. */
#define MAX_STACKED_INTERFACES 4

/* Only IPv4's main table counts: fabric ports get IPv6 defaults from their switches' adverts, and
 * IPv4 ones in tables of their own. */
static bool is_in_default_route(const char *interface) {
  FILE *file = fopen("/proc/net/route", "re");
  if (!file)
    return false;
  bool found = false;
  char line[256];
  while (!found && fgets(line, sizeof line, file)) {
    char name[PORT_DEVICE_SIZE];
    char mask[16];
    found = sscanf(line, "%63s %*s %*s %*s %*s %*s %*s %15s", name, mask) == 2 &&
            strcmp(mask, "00000000") == 0 && strcmp(name, interface) == 0;
  }
  fclose(file);
  return found;
}

static bool has_default_route(const char *interface, int depth) {
  if (is_in_default_route(interface))
    return true;
  if (depth == MAX_STACKED_INTERFACES)
    return false;
  struct sysfs_path folder = sysfs_join(PORT_INTERFACES, interface);
  glob_t above = {0};
  glob(sysfs_join(folder.text, "{master,upper_*}").text, GLOB_BRACE, NULL, &above);
  bool found = false;
  for (size_t i = 0; i < above.gl_pathc && !found; i++) {
    struct sysfs_value name = sysfs_link_name(folder.text, basename(above.gl_pathv[i]));
    found = *name.text && has_default_route(name.text, depth + 1);
  }
  globfree(&above);
  return found;
}

void port_read_interface(struct port *port) {
  struct port_card *card = &port->card;
  if (port->address.number)
    TEXT_COPY(card->interface, port_interface(&port->address).text);
  else
    TEXT_COPY(card->interface, port->address.device);
  if (!*card->interface)
    return;
  if (port->status.link == PORT_UP) {
    card->has_default_route = has_default_route(card->interface, 0);
    return;
  }
  struct sysfs_value value = sysfs_read(sysfs_join(PORT_INTERFACES, card->interface).text, "flags");
  int64_t flags = sysfs_count(&value, UINT32_MAX);
  card->interface_is_off = flags >= 0 && !(flags & IFF_UP);
}
