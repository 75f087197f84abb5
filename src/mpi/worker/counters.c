#include "counters.h"

#include "base/parse.h"
#include "sysfs/device.h"

#include <math.h>
#include <string.h>

/* InfiniBand counts data in words. */
#define WORD_BYTES 4
#define LARGEST_PACKET_BYTES 4096
#define USUAL_LIFESPAN_MILLISECONDS 10
#define LONGEST_LIFESPAN_MILLISECONDS 50
/* Some Ethernet cards hand over their counters once a second. */
#define LATE_INTERFACE_SECONDS 1.1

struct counter_file {
  const char *name;
  double bytes_per_count;
};

static const struct counter_file standard_files[] = {
    {"counters/port_xmit_data", WORD_BYTES},
    {"counters/port_rcv_data", WORD_BYTES},
};

static const struct counter_file driver_files[] = {
    /* EFA, and Broadcom's cards. */
    {"hw_counters/tx_bytes", 1},
    {"hw_counters/rx_bytes", 1},
    {"hw_counters/rdma_read_bytes", 1},
    {"hw_counters/rdma_read_resp_bytes", 1},
    {"hw_counters/rdma_write_bytes", 1},
    {"hw_counters/rdma_write_recv_bytes", 1},
    /* Intel's. */
    {"hw_counters/ip4OutOctets", 1},
    {"hw_counters/ip4InOctets", 1},
    /* Soft-RoCE has only these, which give an upper bound. */
    {"hw_counters/sent_pkts", LARGEST_PACKET_BYTES},
    {"hw_counters/rcvd_pkts", LARGEST_PACKET_BYTES},
};

static const struct counter_file interface_files[] = {
    {"statistics/tx_bytes", 1},
    {"statistics/rx_bytes", 1},
};

/* Below 0 if it cannot be read, or is one of 32 bits that sticks at its top. */
static double read_count(const char *path) {
  struct sysfs_value value = sysfs_read("", path);
  int64_t count = sysfs_count(&value, INT64_MAX);
  return count == UINT32_MAX ? -1 : (double)count;
}

/* It stops at a counter that is refused, since each such read leaves a line in the kernel's log. */
static void add_files(struct counters *self, const char *folder, const struct counter_file *files,
                      size_t count, bool is_ip) {
  for (size_t i = 0; i < count && self->count < PORT_MOST_COUNTERS; i++) {
    if (!sysfs_has(folder, files[i].name))
      continue;
    struct data_counter counter = {sysfs_join(folder, files[i].name), files[i].bytes_per_count,
                                   .is_ip = is_ip};
    counter.mark = read_count(counter.path.text);
    if (counter.mark < 0)
      return;
    self->items[self->count++] = counter;
  }
}

/* The kernel rounds the lifespan to its ticks, and may keep a value for one more. */
static double cached_seconds(const char *folder) {
  struct sysfs_value lifespan = sysfs_read(folder, "hw_counters/lifespan");
  int64_t milliseconds = sysfs_count(&lifespan, INT32_MAX);
  if (milliseconds < 0)
    milliseconds = USUAL_LIFESPAN_MILLISECONDS;
  return 2e-3 * fmin((double)milliseconds, LONGEST_LIFESPAN_MILLISECONDS);
}

static void add_rdma_counters(struct counters *self) {
  struct sysfs_path folder = sysfs_port_folder(&self->address);
  add_files(self, folder.text, standard_files, COUNT_OF(standard_files), false);
  if (!self->count) {
    add_files(self, folder.text, driver_files, COUNT_OF(driver_files), false);
    self->cached_seconds = self->count ? cached_seconds(folder.text) : 0;
  }
  self->counts_rdma = self->count > 0;
  self->late_seconds = self->cached_seconds;
}

void counters_open(struct counters *self, const struct port_address *address) {
  *self = (struct counters){.address = *address};
  struct port_text interface = {""};
  if (address->number) {
    add_rdma_counters(self);
    interface = port_interface(address);
  }
  struct sysfs_path folder =
      sysfs_join(PORT_INTERFACES, *interface.text ? interface.text : address->device);
  add_files(self, folder.text, interface_files, COUNT_OF(interface_files), true);
  if (!address->number && sysfs_has(folder.text, "device"))
    self->late_seconds = LATE_INTERFACE_SECONDS;
}

void counters_mark(struct counters *self) {
  for (struct data_counter *one = self->items; one < self->items + self->count; one++)
    if (one->mark >= 0)
      one->mark = read_count(one->path.text);
}

struct carried counters_since_mark(const struct counters *self) {
  struct carried carried = {0};
  for (const struct data_counter *one = self->items; one < self->items + self->count; one++) {
    if (one->mark < 0)
      continue;
    double bytes = (read_count(one->path.text) - one->mark) * one->bytes_per_count;
    if (one->is_ip)
      carried.ip_bytes = fmax(carried.ip_bytes, bytes);
    else
      carried.rdma_bytes = fmax(carried.rdma_bytes, bytes);
  }
  return carried;
}
