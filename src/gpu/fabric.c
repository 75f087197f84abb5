#include "fabric.h"

#include "base/fields.h"
#include "base/parse.h"
#include "base/text.h"
#include "checks.h"
#include "sysfs/file.h"

#include <math.h>
#include <stdlib.h>

/* nvml.h's NVML_GPU_FABRIC_HEALTH_MASK_*: where each condition is, and its values. */
enum {
  SHIFT_DEGRADED = 0,
  SHIFT_ROUTE_RECOVERY = 2,
  SHIFT_ROUTE_UNHEALTHY = 4,
  SHIFT_TIMEOUT_RECOVERY = 6,
  SHIFT_CONFIGURATION = 8,
  SHIFT_PARTITION_ASSIGNED = 12,
};
enum { CONDITION_TRUE = 1, CONDITION_FALSE = 2 };
enum { CONFIGURATION_CORRECT = 1, CONFIGURATION_NO_PARTITION = 4 };

static const char *const configuration_errors[] = {
    [2] = "a wrong system GUID", [3] = "a wrong chassis serial number", [4] = "no partition",
    [5] = "too few NVLinks",     [6] = "incompatible GPU firmware",     [7] = "an invalid location",
    [8] = "an invalid GPU state"};

static int condition(const struct gpu_fabric *fabric, int shift) {
  return fabric->health_mask >> shift & (shift == SHIFT_CONFIGURATION ? 15 : 3);
}

static bool is_registered(const struct gpu *gpu) {
  return gpu_is_available(gpu) && gpu->status.fabric.state == FABRIC_REGISTERED;
}

static bool is_pending(const struct gpu *gpu) {
  int state = gpu->status.fabric.state;
  return gpu_is_available(gpu) && (state == FABRIC_NOT_STARTED || state == FABRIC_IN_PROGRESS);
}

static bool lacks_partition(const struct gpu_fabric *fabric) {
  return condition(fabric, SHIFT_CONFIGURATION) == CONFIGURATION_NO_PARTITION ||
         condition(fabric, SHIFT_PARTITION_ASSIGNED) == CONDITION_FALSE;
}

struct gpu_fabric_health gpu_fabric_health(const struct gpu_fabric *fabric) {
  struct gpu_fabric_health health = {"", ""};
  size_t configuration = (size_t)condition(fabric, SHIFT_CONFIGURATION);
  if (fabric->status)
    TEXT_APPEND(health.faults, ", ", "a failed registration (NVML error %d)", fabric->status);
  if (lacks_partition(fabric))
    TEXT_APPEND(health.faults, ", ", "%s", configuration_errors[CONFIGURATION_NO_PARTITION]);
  else if (configuration >= COUNT_OF(configuration_errors))
    TEXT_APPEND(health.faults, ", ", "configuration error %zu", configuration);
  else if (configuration > CONFIGURATION_CORRECT)
    TEXT_APPEND(health.faults, ", ", "%s", configuration_errors[configuration]);
  if (condition(fabric, SHIFT_ROUTE_UNHEALTHY) == CONDITION_TRUE)
    TEXT_APPEND(health.faults, ", ", "an unhealthy route");
  if (condition(fabric, SHIFT_DEGRADED) == CONDITION_TRUE)
    TEXT_APPEND(health.faults, ", ", "degraded bandwidth");
  if (condition(fabric, SHIFT_ROUTE_RECOVERY) == CONDITION_TRUE)
    TEXT_APPEND(health.recoveries, ", ", "a route recovery in progress");
  if (condition(fabric, SHIFT_TIMEOUT_RECOVERY) == CONDITION_TRUE)
    TEXT_APPEND(health.recoveries, ", ", "a recovery from an access timeout");
  return health;
}

static double uptime_seconds(void) {
  struct sysfs_value uptime = sysfs_read("/proc", "uptime");
  return *uptime.text ? strtod(uptime.text, NULL) : INFINITY;
}

/* How the GPUs look until the fabric manager has done its work. */
static bool looks_unstarted(const struct gpu_machine *machine) {
  int switched = 0, links = 0, registered = 0;
  for (const struct gpu *gpu = machine->gpus; gpu < machine->gpus + machine->count; gpu++) {
    if (is_pending(gpu))
      return true;
    switched += gpu->is_switched;
    links += gpu->status.nvlinks;
    registered += is_registered(gpu);
  }
  return (machine->cuda == CUDA_NOT_READY && !registered) || (switched && !links);
}

void gpu_fabric_find_obstacles(struct gpu_machine *machine, const struct gpu_options *options) {
  machine->awaits_fabric =
      looks_unstarted(machine) && uptime_seconds() < options->fabric_startup_seconds;
  for (struct gpu *gpu = machine->gpus; gpu < machine->gpus + machine->count; gpu++) {
    if (*gpu->obstacle)
      continue;
    if (machine->awaits_fabric)
      TEXT_COPY(gpu->obstacle, "waits for the NVLink fabric while the node boots");
    else if (is_registered(gpu) && lacks_partition(&gpu->status.fabric))
      TEXT_COPY(gpu->obstacle, "is in no partition of the NVLink fabric");
  }
}

/* A condition of every GPU is the fabric's. `words` are empty for a GPU that does not have it. */
static void check_condition(struct gpu_checks *checks, const char *name,
                            const char *const words[GPU_MAX], bool is_warning) {
  const struct gpu_machine *machine = checks->machine;
  int reporting = 0, affected = 0;
  const char *common = "";
  for (int i = 0; i < machine->count; i++) {
    reporting += is_registered(&machine->gpus[i]);
    if (*words[i]) {
      affected++;
      common = words[i];
    }
  }
  if (!reporting)
    return;
  bool is_the_fabrics = affected > 1 && affected == reporting;
  gpu_check_part(checks, NVLINK_FABRIC, name, gpu_check_state(true, is_the_fabrics),
                 "the NVLink fabric reports %s", common)
      ->is_warning = is_warning;
  for (int i = 0; i < machine->count; i++) {
    const struct gpu *gpu = &machine->gpus[i];
    enum link_state seen = gpu_check_state(is_registered(gpu), *words[i] && !is_the_fabrics);
    gpu_check_gpu(checks, gpu, name, seen, "the NVLink fabric reports %s", words[i])->is_warning =
        is_warning;
  }
}

static void check_health(struct gpu_checks *checks) {
  struct gpu_fabric_health health[GPU_MAX] = {0};
  const char *faults[GPU_MAX], *recoveries[GPU_MAX];
  for (int i = 0; i < GPU_MAX; i++) {
    if (i < checks->machine->count && is_registered(&checks->machine->gpus[i]))
      health[i] = gpu_fabric_health(&checks->machine->gpus[i].status.fabric);
    faults[i] = health[i].faults;
    recoveries[i] = health[i].recoveries;
  }
  check_condition(checks, "fabric", faults, false);
  check_condition(checks, "fabric_recovery", recoveries, true);
}

/* Some guests' GPUs never register and yet run CUDA, which only a sweep or a job can show. */
static bool works_unregistered(struct gpu_checks *checks, int pending) {
  const struct gpu_machine *machine = checks->machine;
  json_t *notes = checks->sweep->notes;
  if (machine->cuda == CUDA_NOT_READY || !pending || !machine->gpus->status.is_guest)
    json_object_del(notes, "fabric_manager");
  else if (machine->cuda == CUDA_STARTED)
    json_object_set_new(notes, "fabric_manager", json_true());
  for (const struct gpu *gpu = machine->gpus; gpu < machine->gpus + machine->count; gpu++)
    if (is_pending(gpu) && gpu->status.is_guest && gpu->has_job)
      return true;
  return field_flag(notes, "fabric_manager");
}

/* GPUs before Hopper report no registration: there only CUDA's error 802 tells. */
static void check_manager(struct gpu_checks *checks) {
  const struct gpu_machine *machine = checks->machine;
  int pending = 0, registered = 0;
  bool has_connectors = false, runs_jobs = false;
  for (const struct gpu *gpu = machine->gpus; gpu < machine->gpus + machine->count; gpu++) {
    pending += is_pending(gpu);
    registered += is_registered(gpu);
    has_connectors |= gpu->status.nvlink_connectors > 0;
    runs_jobs |= gpu->has_job;
  }
  if (!pending && !registered && !has_connectors)
    return;
  bool refuses = machine->cuda == CUDA_NOT_READY && (pending || !registered);
  bool lingers = !works_unregistered(checks, pending) && pending;
  bool is_known = pending || registered || runs_jobs || machine->cuda != CUDA_UNTRIED;
  char symptoms[128] = "";
  if (pending)
    TEXT_APPEND(symptoms, "", "%d of %d GPUs have not finished registering", pending,
                machine->count);
  if (refuses)
    TEXT_APPEND(symptoms, ", and ", "CUDA does not start (error 802)");
  struct check *check =
      gpu_check_part(checks, NVLINK_FABRIC, "fabric_manager",
                     gpu_check_state(is_known && !machine->awaits_fabric, refuses || lingers),
                     "the fabric manager has not set up the NVLink fabric: %s; see the log of "
                     "nvidia-fabricmanager",
                     symptoms);
  TEXT_COPY(check->signature, "not set up");
}

void gpu_check_fabric(struct gpu_checks *checks) {
  check_manager(checks);
  check_health(checks);
}
