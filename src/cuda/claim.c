#include "cuda/claim.h"

#include <stdio.h>
#include <string.h>

#define MIB (1ULL << 20)
/* A context takes about 530 MiB until its limits are lowered. */
#define CONTEXT_BYTES (640 * MIB)
/* What a job must still be able to allocate beside a probe. */
#define HEADROOM_BYTES (2048 * MIB)
/* No GPU uses this much with no process on it, unless Linux manages its memory. */
#define UNSEEN_JOB_BYTES (1024 * MIB)

#define MAX_LISTED 64

struct processes {
  nvmlProcessInfo_t listed[MAX_LISTED];
  unsigned count;
};

static bool is_mps_server(unsigned pid) {
  char path[32], name[32] = "";
  snprintf(path, sizeof path, "/proc/%u/comm", pid);
  FILE *file = fopen(path, "re");
  if (!file)
    return false;
  bool is_server = fgets(name, sizeof name, file) && strcmp(name, "nvidia-cuda-mps\n") == 0;
  fclose(file);
  return is_server;
}

static bool lists(const struct processes *processes, unsigned pid) {
  for (unsigned i = 0; i < processes->count; i++)
    if (processes->listed[i].pid == pid)
      return true;
  return false;
}

/* An MPS server does no work of its own, so its clients count in its place. */
static unsigned count_with_mps_clients(nvmlDevice_t device, const struct processes *direct) {
  struct processes clients = {.count = MAX_LISTED};
  if (NVML_CALL(nvmlDeviceGetMPSComputeRunningProcesses, device, &clients.count, clients.listed))
    return direct->count;
  unsigned count = direct->count - 1;
  for (unsigned i = 0; i < clients.count; i++)
    count += !lists(direct, clients.listed[i].pid);
  return count;
}

static unsigned count_processes(nvmlDevice_t device) {
  struct processes direct = {.count = MAX_LISTED};
  nvmlReturn_t result =
      NVML_CALL(nvmlDeviceGetComputeRunningProcesses, device, &direct.count, direct.listed);
  if (result != NVML_SUCCESS)
    return result == NVML_ERROR_INSUFFICIENT_SIZE ? direct.count : 0;
  for (unsigned i = 0; i < direct.count; i++)
    if (is_mps_server(direct.listed[i].pid))
      return count_with_mps_clients(device, &direct);
  return direct.count;
}

static bool shows_a_desktop(nvmlDevice_t device) {
  unsigned count = 0;
  return NVML_CALL(nvmlDeviceGetGraphicsRunningProcesses, device, &count, NULL) ==
         NVML_ERROR_INSUFFICIENT_SIZE;
}

static bool is_in_mig_mode(nvmlDevice_t device) {
  unsigned mode, pending;
  return NVML_CALL(nvmlDeviceGetMigMode, device, &mode, &pending) == NVML_SUCCESS &&
         mode == NVML_DEVICE_MIG_ENABLE;
}

/* Where a GPU is a NUMA node, as on Grace, pages outlive their process and the kernel caches files
 * there (nvml.h, nvmlDeviceGetMemoryInfo). While nothing runs, all of that can be had again. */
static bool holds_only_cached_pages(nvmlDevice_t device) {
  unsigned node;
  nvmlUtilization_t utilization = {0};
  if (NVML_CALL(nvmlDeviceGetNumaNodeId, device, &node) != NVML_SUCCESS)
    return false;
  NVML_CALL(nvmlDeviceGetUtilizationRates, device, &utilization);
  return utilization.gpu == 0;
}

static const char *mode_obstacle(const struct gpu_claim *claim) {
  nvmlComputeMode_t mode = NVML_COMPUTEMODE_DEFAULT;
  NVML_CALL(nvmlDeviceGetComputeMode, claim->device, &mode);
  if (mode == NVML_COMPUTEMODE_PROHIBITED)
    return "allows no compute process";
  /* There a probe's context would make a starting job fail. */
  if (mode != NVML_COMPUTEMODE_DEFAULT && (!claim->exclusive_too || claim->has_job))
    return "is in exclusive-process mode";
  return NULL;
}

static const char *obstacle_to_opening(struct gpu_claim *claim) {
  nvmlDevice_t device = claim->device;
  nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
  bool memory_counts = NVML_CALL(nvmlDeviceGetMemoryInfo_v2, device, &memory) == NVML_SUCCESS &&
                       (claim->has_job || !holds_only_cached_pages(device));
  /* In a container NVML may list none of the processes outside it. */
  if (!claim->has_job && memory_counts && memory.used > UNSEEN_JOB_BYTES &&
      !shows_a_desktop(device)) {
    claim->has_job = true;
    if (!claim->beside_jobs)
      return "has its memory in use by a job that NVML does not list";
  }
  const char *obstacle = mode_obstacle(claim);
  size_t needed_bytes = CONTEXT_BYTES + claim->buffer_bytes + (claim->has_job ? HEADROOM_BYTES : 0);
  if (!obstacle && memory_counts && memory.free < needed_bytes)
    return "has too little free memory";
  return obstacle;
}

const char *gpu_claim_obstacle(struct gpu_claim *claim) {
  if (!claim->is_open && is_in_mig_mode(claim->device)) {
    /* Its instances' jobs are hidden from an unprivileged user. */
    claim->has_job = true;
    return "is in MIG mode";
  }
  claim->has_job = count_processes(claim->device) > claim->own_processes;
  if (claim->has_job && !claim->beside_jobs)
    return "runs a job";
  return claim->is_open ? NULL : obstacle_to_opening(claim);
}

void gpu_claim_opening(struct gpu_claim *claim) {
  claim->processes_before = count_processes(claim->device);
}

void gpu_claim_opened(struct gpu_claim *claim) {
  claim->own_processes = count_processes(claim->device) > claim->processes_before;
  claim->is_open = true;
}

void gpu_claim_count_ranks(struct gpu_claim *claim) {
  claim->own_processes = count_processes(claim->device) - claim->has_job;
}
