/* The data that a network port has carried, by its counters in sysfs. */
#ifndef COUNTERS_H
#define COUNTERS_H

#include "sysfs/file.h"

#define PORT_MOST_COUNTERS 12

struct data_counter {
  struct sysfs_path path;
  double bytes_per_count;
  bool is_ip;
  double mark; /* its value when last marked; below 0 once it has failed */
};

struct counters {
  struct port_address address;
  struct data_counter items[PORT_MOST_COUNTERS];
  int count;
  bool counts_rdma;
  double cached_seconds; /* for how long the kernel repeats a value that it has read */
  double late_seconds;   /* how long after the data a counter may rise */
};

/* The most that any one counter has risen. InfiniBand counts IP traffic as RDMA too. */
struct carried {
  double rdma_bytes, ip_bytes;
};

/* Finds the port's counters, and marks them. */
void counters_open(struct counters *counters, const struct port_address *address);
void counters_mark(struct counters *counters);
struct carried counters_since_mark(const struct counters *counters);

#endif
