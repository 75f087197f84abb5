#include "sysfs/device.h"

#include "base/parse.h"
#include "base/text.h"
#include "sysfs/file.h"

#include <dirent.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

/* A device with more is an embedded switch: the ports after its first stand for virtual ones. */
#define MAX_PHYSICAL_PORTS 4
#define MAX_PCIE_WIDTH 32

/* By generation, from the first. */
static const struct {
  double gigatransfers;
  double payload_share;
} pcie_lanes[] = {{2.5, 8.0 / 10},   {5, 8.0 / 10},     {8, 128.0 / 130},  {16, 128.0 / 130},
                  {32, 128.0 / 130}, {64, 242.0 / 256}, {128, 242.0 / 256}};

static bool has_port(struct port_address address, int number) {
  address.number = number;
  return sysfs_has(sysfs_port_folder(&address).text, ".");
}

static int list_device(const char *device, struct port_address *addresses, int room) {
  struct port_address address = {.number = 1};
  if (*device == '.' || strlen(device) >= sizeof address.device)
    return 0;
  TEXT_COPY(address.device, device);
  int last = has_port(address, MAX_PHYSICAL_PORTS + 1) ? 1 : MAX_PHYSICAL_PORTS;
  int count = 0;
  for (; count < room && count < last && has_port(address, address.number); address.number++)
    addresses[count++] = address;
  return count;
}

int port_rdma_addresses(struct port_address *addresses, int room) {
  struct dirent **entries = NULL;
  int entry_count = scandir(PORT_RDMA_DEVICES, &entries, NULL, versionsort);
  int count = 0;
  for (int i = 0; i < entry_count; i++) {
    count += list_device(entries[i]->d_name, addresses + count, room - count);
    free(entries[i]);
  }
  free(entries);
  return count;
}

struct port_text port_model(const struct port_address *address) {
  static const char *const files[] = {"hca_type", "board_id", "device/device"};
  struct port_text model = {""};
  for (size_t i = 0; i < COUNT_OF(files); i++) {
    struct sysfs_value value = sysfs_read(sysfs_device_folder(address).text, files[i]);
    if (*value.text)
      TEXT_APPEND(model.text, " ", "%.24s", value.text);
  }
  return model;
}

struct port_text port_interface(const struct port_address *address) {
  struct sysfs_path device = sysfs_device_folder(address);
  struct port_text name = {""};
  glob_t found = {0};
  glob(sysfs_join(device.text, "device/net/*").text, 0, NULL, &found);
  if (found.gl_pathc == 1)
    TEXT_COPY(name.text, basename(found.gl_pathv[0]));
  globfree(&found);
  if (!*name.text)
    TEXT_COPY(name.text, sysfs_read(sysfs_port_folder(address).text, "gid_attrs/ndevs/0").text);
  /* Soft-RoCE keeps this one while its link is down. */
  if (!*name.text)
    TEXT_COPY(name.text, sysfs_read(device.text, "parent").text);
  return name;
}

bool port_is_virtual(const struct port_address *address) {
  struct sysfs_path folder = sysfs_device_folder(address);
  return sysfs_has(folder.text, "device/physfn") || sysfs_has(folder.text, "device/sfnum");
}

/* "16.0 GT/s PCIe" is generation 4. */
static int pcie_generation(const char *speed) {
  double gigatransfers = strtod(speed, NULL);
  for (size_t i = 0; i < COUNT_OF(pcie_lanes); i++)
    if (gigatransfers == pcie_lanes[i].gigatransfers)
      return (int)i + 1;
  return 0;
}

static struct pcie_link read_link(const char *folder, const char *speed, const char *width) {
  struct sysfs_value lanes = sysfs_read(folder, width);
  int64_t count = sysfs_count(&lanes, MAX_PCIE_WIDTH);
  return (struct pcie_link){pcie_generation(sysfs_read(folder, speed).text),
                            count > 0 ? (int)count : 0};
}

/* Such a bridge makes up its limits, and hides those of the real slot. */
static bool is_emulated(const char *bridge) {
  static const char *const vendors[] = {"0x1b36" /* QEMU */, "0x15ad" /* VMware */,
                                        "0x1d0f" /* Amazon */, "0x1414" /* Hyper-V */, NULL};
  struct error unused;
  return parse_choice(sysfs_read(bridge, "vendor").text, vendors, &unused) >= 0;
}

struct pcie_link port_pcie_read(const struct port_address *address, enum pcie_reading reading) {
  struct sysfs_path card = sysfs_join(sysfs_device_folder(address).text, "device");
  if (reading == PCIE_CURRENT)
    return read_link(card.text, "current_link_speed", "current_link_width");
  if (reading == PCIE_CARD_LIMIT)
    return read_link(card.text, "max_link_speed", "max_link_width");
  struct sysfs_path bridge = sysfs_join(card.text, "..");
  if (is_emulated(bridge.text))
    return (struct pcie_link){0};
  return read_link(bridge.text, "max_link_speed", "max_link_width");
}

double port_pcie_bytes_per_second(const struct port_address *address) {
  struct pcie_link link = port_pcie_read(address, PCIE_CURRENT);
  if (!link.generation)
    return 0;
  return pcie_lanes[link.generation - 1].gigatransfers * 1e9 / 8 *
         pcie_lanes[link.generation - 1].payload_share * link.width;
}
