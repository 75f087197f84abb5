/* Left to the kernel, a rank is on its port's socket in one sweep and on the other in the next.
 * A retest runs in the same process, so it could not tell that from a slow port. */
#include "placement.h"

#include "ports.h"
#include "sysfs/file.h"

#include <ctype.h>
#include <sched.h>
#include <stdlib.h>

/* `list` is such as "0-27,56-83". */
static void add_cpus(const char *list, cpu_set_t *cpus) {
  for (char *end; isdigit((unsigned char)*list); list = *end == ',' ? end + 1 : "") {
    unsigned long first = strtoul(list, &end, 10);
    unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
    for (unsigned long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
      CPU_SET(cpu, cpus);
  }
}

void placement_bind(const struct rank *rank) {
  if (!rank_has_other_hosts(rank))
    return;
  struct port_set near = ports_expected();
  if (!near.count)
    near = ports_interfaces();
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  for (int i = 0; i < near.count; i++) {
    struct sysfs_path device = sysfs_device_folder(&near.ports[i]);
    char list[4096] = "";
    sysfs_read_text(device.text, "device/local_cpulist", list, sizeof list);
    add_cpus(list, &cpus);
  }
  if (CPU_COUNT(&cpus))
    sched_setaffinity(0, sizeof cpus, &cpus);
}

void placement_leave_cpu(void) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(sched_getcpu(), &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}
