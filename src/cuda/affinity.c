#include "cuda/affinity.h"

#include "base/parse.h"

#include <hwloc.h>
#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES (2UL << 20)
#define PAGE_BYTES 4096
#define CACHE_LINE_BYTES 64
#define LONG_BITS (sizeof(long) * CHAR_BIT)

int gpu_affinity_node(nvmlDevice_t device) {
  unsigned long nodes[16] = {0};
  if (NVML_CALL(nvmlDeviceGetMemoryAffinity, device, COUNT_OF(nodes), nodes,
                NVML_AFFINITY_SCOPE_NODE))
    return -1;
  for (size_t i = 0; i < COUNT_OF(nodes); i++)
    if (nodes[i])
      return (int)(i * LONG_BITS) + __builtin_ctzl(nodes[i]);
  return -1;
}

static hwloc_topology_t topology;

/* Only NUMA nodes and sockets matter, and caches are most of the reading. */
static void load_topology(void) {
  if (hwloc_topology_init(&topology) < 0)
    return;
  hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PACKAGE, HWLOC_TYPE_FILTER_KEEP_ALL);
  if (hwloc_topology_load(topology) < 0) {
    hwloc_topology_destroy(topology);
    topology = NULL;
  }
}

/* NULL if hwloc cannot read it. */
static hwloc_topology_t machine(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_topology);
  return topology;
}

static hwloc_obj_t find_node(int node) {
  return node >= 0 && machine() ? hwloc_get_numanode_obj_by_os_index(machine(), node) : NULL;
}

int gpu_affinity_socket(int node) {
  hwloc_obj_t found = find_node(node);
  hwloc_obj_t package =
      found ? hwloc_get_ancestor_obj_by_type(machine(), HWLOC_OBJ_PACKAGE, found) : NULL;
  return package ? (int)package->logical_index : -1;
}

bool gpu_affinity_bind(int node) {
  hwloc_obj_t found = find_node(node);
  return found && hwloc_set_cpubind(machine(), found->cpuset, HWLOC_CPUBIND_THREAD) == 0;
}

void *gpu_affinity_allocate(int node, size_t size, bool *is_local, struct error *error) {
  size += -size % HUGE_PAGE_BYTES;
  char *memory = mmap(NULL, size + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    error_format_errno(error, "cannot allocate %zu bytes of host memory", size);
    return NULL;
  }
  /* Huge pages pin in half the time of cuMemHostAlloc, and spare the IOMMU. */
  memory += -(uintptr_t)memory % HUGE_PAGE_BYTES;
  madvise(memory, size, MADV_HUGEPAGE);
  /* Containers often forbid the memory policy; first touch from a bound thread then places it. */
  hwloc_obj_t found = find_node(node);
  bool bound = gpu_affinity_bind(node);
  bool placed = found && hwloc_set_area_membind(machine(), memory, size, found->nodeset,
                                                HWLOC_MEMBIND_BIND, HWLOC_MEMBIND_BYNODESET) == 0;
  /* A virtual machine may have one node, while NVML tells of the host's. */
  *is_local = bound || placed || node < 0 || !machine() ||
              hwloc_bitmap_weight(hwloc_topology_get_complete_nodeset(machine())) == 1;
  for (size_t offset = 0; offset < size; offset += PAGE_BYTES)
    memory[offset] = 0;
  return memory;
}

void gpu_affinity_evict(const void *memory, size_t size) {
  for (const char *line = memory; line < (const char *)memory + size; line += CACHE_LINE_BYTES) {
#if defined(__x86_64__)
    /* clflushopt, which older CPUs take for the slower clflush. */
    __asm__ volatile(".byte 0x66; clflush %0" : : "m"(*line));
#elif defined(__aarch64__)
    __asm__ volatile("dc civac, %0" : : "r"(line));
#endif
  }
  __sync_synchronize();
}
