#include "fabric.h"

#include "base/parse.h"
#include "base/text.h"
#include "observe.h"
#include "os/boot.h"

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
      looks_unstarted(machine) && boot_age_seconds() < options->fabric_startup_seconds;
  for (struct gpu *gpu = machine->gpus; gpu < machine->gpus + machine->count; gpu++) {
    if (*gpu->obstacle)
      continue;
    if (machine->awaits_fabric)
      TEXT_COPY(gpu->obstacle, "waits for the NVLink fabric while the node boots");
    else if (is_registered(gpu) && lacks_partition(&gpu->status.fabric))
      TEXT_COPY(gpu->obstacle, "is in no partition of the NVLink fabric");
  }
}

static const struct gauge health_gauge = {"fabric", OBSERVED_STATE, .medium = "nvlink"};
static const struct gauge recovery_gauge = {"fabric_recovery", OBSERVED_STATE, .medium = "nvlink",
                                            .only_warns = true};
static const struct gauge manager_gauge = {"fabric_manager", OBSERVED_STATE, .medium = "nvlink"};

static void observe_condition(const struct gpu_observer *self, const struct gauge *gauge) {
  const struct gpu_machine *machine = self->machine;
  size_t fabric = self->sweep->observation_count;
  for (const struct gpu *gpu = machine->gpus; gpu < machine->gpus + machine->count; gpu++) {
    if (!is_registered(gpu))
      continue;
    if (self->sweep->observation_count == fabric)
      sweep_observe(self->sweep, gauge, NVLINK_FABRIC, NULL)->gathers = GATHERS_ALL;
    struct gpu_fabric_health health = gpu_fabric_health(&gpu->status.fabric);
    const char *words = gauge == &health_gauge ? health.faults : health.recoveries;
    struct observation *condition = gpu_observe_gpu(self->sweep, gauge, gpu);
    sweep_observe_within(self->sweep, fabric);
    observation_set_state(condition, true, *words);
    if (*words)
      observation_say(condition, "the NVLink fabric reports %s", words);
  }
}

struct manager {
  bool is_needless;
};
static const struct message_field manager_fields[] = {
    {"is_needless", &flag_field, MEMBER_OF(struct manager, is_needless)}, {0}};
static const struct fact_type manager_type = {"fabric_manager", sizeof(struct manager),
                                              manager_fields};

/* Some guests' GPUs never register and yet run CUDA, which only a sweep or a job can show. */
static bool works_unregistered(const struct gpu_observer *self, int pending) {
  const struct gpu_machine *machine = self->machine;
  struct facts *facts = &self->run->sweep->facts;
  if (machine->cuda == CUDA_NOT_READY || !pending || !machine->gpus->status.is_guest)
    facts_forget(facts, &manager_type, NULL);
  else if (machine->cuda == CUDA_STARTED)
    facts_put(facts, &manager_type, NVLINK_FABRIC, &(struct manager){.is_needless = true});
  for (const struct gpu *gpu = machine->gpus; gpu < machine->gpus + machine->count; gpu++)
    if (is_pending(gpu) && gpu->status.is_guest && gpu->has_job)
      return true;
  struct manager manager;
  facts_get(facts, &manager_type, NVLINK_FABRIC, &manager);
  return manager.is_needless;
}

/* GPUs before Hopper report no registration: there only CUDA's error 802 tells. */
static void observe_manager(const struct gpu_observer *self) {
  const struct gpu_machine *machine = self->machine;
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
  bool lingers = !works_unregistered(self, pending) && pending;
  bool is_known = pending || registered || runs_jobs || machine->cuda != CUDA_UNTRIED;
  char symptoms[128] = "";
  if (pending)
    TEXT_APPEND(symptoms, "", "%d of %d GPUs have not finished registering", pending,
                machine->count);
  if (refuses)
    TEXT_APPEND(symptoms, ", and ", "CUDA does not start (error 802)");
  struct observation *manager = sweep_observe(self->sweep, &manager_gauge, NVLINK_FABRIC, NULL);
  observation_set_state(manager, is_known && !machine->awaits_fabric, refuses || lingers);
  if (!observation_is_wrong(manager))
    return;
  observation_say(manager,
                  "the fabric manager has not set up the NVLink fabric: %s; see the log of "
                  "nvidia-fabricmanager",
                  symptoms);
  TEXT_COPY(manager->signature, "not set up");
}

void gpu_observe_fabric(const struct gpu_observer *self) {
  observe_manager(self);
  observe_condition(self, &health_gauge);
  observe_condition(self, &recovery_gauge);
}
