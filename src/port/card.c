#include "card.h"

#include "base/text.h"
#include "interface.h"
#include "sysfs/file.h"

#include <string.h>

#define GUID_LENGTH (sizeof "a088:c203:0012:3456" - 1)

static void read_pcie(const struct port_address *address, struct port_card *card) {
  card->pcie = port_pcie_read(address, PCIE_CURRENT);
  card->card_limit = port_pcie_read(address, PCIE_CARD_LIMIT);
  /* The slot matters only to a card that runs below its own limit. */
  if (card->pcie.generation < card->card_limit.generation ||
      card->pcie.width < card->card_limit.width)
    card->slot_limit = port_pcie_read(address, PCIE_SLOT_LIMIT);
}

static void read_identity(const char *folder, struct port *port) {
  struct port_identity *identity = &port->identity;
  TEXT_COPY(identity->model, port_model(&port->address).text);
  if (!port->address.number) {
    TEXT_COPY(identity->link_layer, "Ethernet");
    return;
  }
  TEXT_COPY(port->card.firmware, sysfs_read(folder, "fw_ver").text);
  /* Nonsense here would pass for a new card, which has no past. */
  struct sysfs_value guid = sysfs_read(folder, "node_guid");
  if (strspn(guid.text, "0123456789abcdef:") == GUID_LENGTH && !guid.text[GUID_LENGTH])
    TEXT_COPY(identity->guid, guid.text);
  struct sysfs_value layer = sysfs_read(sysfs_port_folder(&port->address).text, "link_layer");
  if (strcmp(layer.text, "InfiniBand") == 0 || strcmp(layer.text, "Ethernet") == 0)
    TEXT_COPY(identity->link_layer, layer.text);
  /* A bond's rate may be the sum of its members'. */
  if (strstr(port->address.device, "_bond_"))
    TEXT_APPEND(identity->model, " ", "bond");
}

void port_read_card(struct port *port) {
  struct sysfs_path folder = sysfs_device_folder(&port->address);
  read_identity(folder.text, port);
  port->status = port_status_read(&port->address);
  if (port->status.refused && port->status.link == PORT_UNKNOWN)
    return;
  read_pcie(&port->address, &port->card);
  if (strcmp(port->identity.link_layer, "Ethernet") == 0)
    port_read_interface(port);
}
