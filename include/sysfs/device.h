/* This host's RDMA devices, and their PCIe links. */
#ifndef SYSFS_DEVICE_H
#define SYSFS_DEVICE_H

#include "sysfs/status.h"

/* Lists up to `room` RDMA ports in order of name, virtual ones too, and returns how many. It opens
 * no file. */
int port_rdma_addresses(struct port_address *addresses, int room);

/* What tells one model of card from another: "MT4129 MT_0000000838 0x1021". It may be empty. */
struct port_text port_model(const struct port_address *address);

/* The network interface of an RDMA port; empty if it has none. */
struct port_text port_interface(const struct port_address *address);

/* A virtual or scalable function of one of this host's cards. A guest cannot tell. */
bool port_is_virtual(const struct port_address *address);

/* 0 where it is not known. */
struct pcie_link {
  int generation;
  int width;
};

enum pcie_reading {
  PCIE_CURRENT,
  PCIE_CARD_LIMIT,
  PCIE_SLOT_LIMIT, /* unknown in a guest */
};
struct pcie_link port_pcie_read(const struct port_address *address, enum pcie_reading reading);

/* What the card's link carries one way, before the overhead of packets; 0 if it is not known. */
double port_pcie_bytes_per_second(const struct port_address *address);

#endif
