#include "gpu.h"

#include "base/clock.h"
#include "base/text.h"
#include "cuda/affinity.h"
#include "cuda/claim.h"
#include "report.h"
#include "store/state_folder.h"

#include <unistd.h>

#define MAX_GPUS 64

static struct {
  nvmlDevice_t handle;
  char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
  int numa_node;
  struct state_folder *folder;
  struct gpu_claim claim;
  bool counts_later; /* which of NVML's processes are ours, once all ranks have their contexts */
  double checked_seconds;
  CUstream stream;
  CUevent start, end;
} own;

/* Among those that CUDA shows this process, in nvidia-smi's order. Slurm may show it just one. */
static int pick(int local_rank, struct error *error) {
  if (gpu_driver_start_nvml(error) < 0 || gpu_driver_start_cuda(error) < 0)
    return -1;
  nvmlDevice_t visible[MAX_GPUS];
  unsigned total = 0, count = 0;
  nvml.nvmlDeviceGetCount(&total);
  for (unsigned index = 0; index < total && count < MAX_GPUS; index++) {
    unsigned mig = 0, pending_mig;
    if (nvml.nvmlDeviceGetHandleByIndex(index, &visible[count]) ||
        nvml.nvmlDeviceGetUUID(visible[count], own.uuid, sizeof own.uuid))
      continue;
    /* CUDA shows a MIG instance under its own UUID. The GPU still has its place, and is busy. */
    nvml.nvmlDeviceGetMigMode(visible[count], &mig, &pending_mig);
    count += mig || gpu_driver_find(own.uuid) >= 0;
  }
  if (!count)
    return error_set(error, "CUDA shows no GPU");
  own.handle = visible[(unsigned)local_rank % count];
  nvml.nvmlDeviceGetUUID(own.handle, own.uuid, sizeof own.uuid);
  own.numa_node = gpu_affinity_node(own.handle);
  gpu_affinity_bind(own.numa_node);
  return 0;
}

/* These two fail with words that follow the host's name. */
static int check_pause(struct error *error) {
  struct pause pause;
  if (state_folder_paused(own.folder, false, NULL, &pause))
    return error_set(error, "is paused by \"%s\"", pause.name);
  return 0;
}

static int check_jobs(struct error *error) {
  const char *reason = gpu_claim_obstacle(&own.claim);
  return reason ? error_set(error, "has a GPU that %s", reason) : 0;
}

/* The lock keeps GPU sweeps out, and makes `linkprobe pause` wait for this process to end. */
static int lock_gpus(const struct rank_settings *settings, struct error *error) {
  if (!*settings->state_dir || access(settings->state_dir, F_OK) < 0)
    return 0;
  own.folder = state_folder_open(settings->state_dir, NULL, error);
  if (!own.folder)
    return error_prefix(error, "cannot see its pauses");
  double deadline_seconds = clock_monotonic_seconds() + settings->patience_seconds / 3;
  if (!state_folder_lock(own.folder, LOCK_GPUS, true, deadline_seconds, (struct watch){0}))
    return error_set(error, "is running a GPU sweep");
  return check_pause(error);
}

/* The ranks of this sweep's last launch may still be leaving. */
static int wait_until_free(const struct rank_settings *settings, struct error *error) {
  double until_seconds =
      clock_monotonic_seconds() + (settings->gpu.is_relaunch ? settings->patience_seconds / 3 : 0);
  while (check_jobs(error) < 0) {
    if (clock_monotonic_seconds() >= until_seconds)
      return -1;
    clock_sleep(GPU_CLAIM_CHECK_SECONDS);
  }
  return 0;
}

void gpu_choose(const struct rank *rank, struct hello *hello) {
  const struct rank_settings *settings = &rank->settings;
  struct error error;
  own.claim =
      (struct gpu_claim){.buffer_bytes = buffers_device_bytes(rank->capacity_bytes) *
                                         (size_t)(settings->gpu.buffers + settings->gpu.nvshmem),
                         .beside_jobs = settings->gpu.beside_jobs};
  own.counts_later = settings->gpu.share;
  if (lock_gpus(settings, &error) < 0) {
    TEXT_COPY(hello->busy, error.message);
    return;
  }
  if (pick(rank->number % settings->ranks_per_host, &error) < 0) {
    TEXT_COPY(hello->no_gpu, error.message);
    return;
  }
  own.claim.device = own.handle;
  TEXT_COPY(hello->gpu, own.uuid);
  if (wait_until_free(settings, &error) < 0)
    TEXT_COPY(hello->busy, error.message);
}

int gpu_open(struct error *error) {
  CUdevice device;
  CUcontext context;
  gpu_claim_opening(&own.claim);
  /* MPI and NVSHMEM use the primary context, and a second one would double the memory taken. */
  if (CUDA_CALL(error, cuDeviceGet, &device, gpu_driver_find(own.uuid)) < 0 ||
      CUDA_CALL(error, cuDevicePrimaryCtxRetain, &context, device) < 0 ||
      CUDA_CALL(error, cuCtxSetCurrent, context) < 0 ||
      CUDA_CALL(error, cuStreamCreate, &own.stream, CU_STREAM_NON_BLOCKING) < 0 ||
      CUDA_CALL(error, cuEventCreate, &own.start, CU_EVENT_DEFAULT) < 0 ||
      CUDA_CALL(error, cuEventCreate, &own.end, CU_EVENT_DEFAULT) < 0)
    return error_prefix(error, "cannot use its GPU");
  gpu_claim_opened(&own.claim);
  return 0;
}

static _Noreturn void leave(struct error *reason) {
  struct report report = {.kind = REPORT_LEAVING};
  TEXT_COPY(report.leaving_reason, reason->message);
  report_send(report);
  _exit(0);
}

bool gpu_look(void) {
  struct error reason;
  if (!own.claim.is_open ||
      clock_monotonic_seconds() < own.checked_seconds + GPU_CLAIM_CHECK_SECONDS)
    return own.claim.has_job;
  if (own.counts_later)
    gpu_claim_count_ranks(&own.claim);
  own.counts_later = false;
  if (check_pause(&reason) < 0 || check_jobs(&reason) < 0)
    leave(&reason);
  own.checked_seconds = clock_monotonic_seconds();
  return own.claim.has_job;
}

/* A failed GPU is the GPU sweep's matter. Going on would make the link look corrupt. */
static void insist(CUresult result, const char *call) {
  struct error reason;
  if (gpu_driver_check(result, call, &reason) < 0) {
    error_format_prefix(&reason, "has a GPU that failed");
    leave(&reason);
  }
}

static void finish(CUresult queued, const char *call) {
  while (queued == CUDA_SUCCESS &&
         (queued = cuda.cuStreamQuery(own.stream)) == CUDA_ERROR_NOT_READY)
    queued = CUDA_SUCCESS;
  insist(queued, call);
}

static void upload(void *device, const void *host, size_t bytes) {
  finish(cuda.cuMemcpyHtoDAsync((CUdeviceptr)device, host, bytes, own.stream), "a copy to it");
}

static void download(void *host, const void *device, size_t bytes) {
  finish(cuda.cuMemcpyDtoHAsync(host, (CUdeviceptr)device, bytes, own.stream), "a copy from it");
}

struct buffers *gpu_buffers(const struct rank *rank, size_t capacity_bytes, void *memory,
                            bool is_direct, struct error *error) {
  struct device_memory device = {memory, NULL, is_direct, upload, download};
  size_t pinned_bytes = buffers_pinned_bytes(capacity_bytes);
  bool is_local;
  device.pinned = gpu_affinity_allocate(own.numa_node, pinned_bytes, &is_local, error);
  if (!device.pinned || CUDA_CALL(error, cuMemHostRegister, device.pinned, pinned_bytes, 0) < 0 ||
      (!memory && CUDA_CALL(error, cuMemAlloc, (CUdeviceptr *)&device.memory,
                            buffers_device_bytes(capacity_bytes)) < 0))
    return NULL;
  return buffers_new(capacity_bytes, rank->settings.seed, &device, error);
}

double gpu_time_seconds(gpu_work *warm_up, gpu_work *queue, void *context) {
  float milliseconds = 0;
  warm_up(own.stream, context);
  insist(cuda.cuEventRecord(own.start, own.stream), "cuEventRecord");
  queue(own.stream, context);
  finish(cuda.cuEventRecord(own.end, own.stream), "timed work");
  insist(cuda.elapsed_milliseconds(&milliseconds, own.start, own.end), "cuEventElapsedTime");
  return milliseconds * 1e-3;
}
