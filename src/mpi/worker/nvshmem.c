/* NVSHMEM's host library, loaded when first needed. Each rank is one PE. */
#include "base/text.h"
#include "exercises.h"
#include "gpu.h"
#include "nvshmem_abi.h"

#include <dlfcn.h>
#include <stdio.h>

#define MIB (1 << 20)
/* For NVSHMEM's own teams. Left alone, it takes a heap of 1 GiB in steps of 512 MiB. */
#define HEAP_RESERVE_BYTES (32 * MIB)
/* In one sample: the time is steady long before. */
#define MOST_SYNCS 100

#define FUNCTIONS(X)                                                                               \
  X(nvshmemx_get_uniqueid);                                                                        \
  X(nvshmemx_set_attr_uniqueid_args);                                                              \
  X(nvshmemx_hostlib_init_attr);                                                                   \
  X(nvshmemx_init_status);                                                                         \
  X(nvshmem_malloc);                                                                               \
  X(nvshmemx_team_sync_on_stream);                                                                 \
  X(nvshmemx_putmem_on_stream);                                                                    \
  X(nvshmemx_quiet_on_stream)
#define MEMBER(name) __typeof__ (&(name))(name)
#define FIND(name) complete &= (library.name = dlsym(handle, #name)) != NULL

static struct { FUNCTIONS(MEMBER); } library;

static int load(const struct rank *rank, struct error *error) {
  char heap_bytes[32];
  snprintf(heap_bytes, sizeof heap_bytes, "%zu",
           buffers_device_bytes(rank->capacity_bytes) + HEAP_RESERVE_BYTES);
  setenv("NVSHMEM_SYMMETRIC_SIZE", heap_bytes, 0);
  setenv("NVSHMEM_CUMEM_GRANULARITY", "33554432", 0);
  setenv("NVSHMEM_DISABLE_NCCL", "1", 0);
  void *handle = dlopen("libnvshmem_host.so.3", RTLD_LAZY | RTLD_GLOBAL);
  if (!handle)
    return error_set(error, "NVSHMEM is not installed: %s", dlerror());
  bool complete = true;
  FUNCTIONS(FIND);
  return complete ? 0 : error_set(error, "this NVSHMEM is too old");
}

/* NVSHMEM's calls are collective, so all ranks go on or none does. */
static int all_succeed(int status, const char *what, struct error *error) {
  int failed = status != 0, any_failed;
  MPI_Request request;
  MPI_Iallreduce(&failed, &any_failed, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request);
  pace_wait(PACE_IDLE, &request);
  if (any_failed && status != -1)
    error_format(error, "NVSHMEM %s%s", what, failed ? "" : " on another rank");
  return -any_failed;
}

/* The bootstrap by unique id, because the one that NVSHMEM ships for MPI needs Open MPI. */
static int start(const struct rank *rank, struct error *error) {
  struct nvshmem_id id = {.version = NVSHMEM_VERSION_OF(struct nvshmem_id)};
  struct nvshmem_attributes attributes = NVSHMEM_ATTRIBUTES_INITIALIZER;
  if (all_succeed(load(rank, error), "is not installed", error) < 0 ||
      all_succeed(rank->number == 0 && library.nvshmemx_get_uniqueid(&id) != 0,
                  "found no interface to start on", error) < 0)
    return -1;
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  library.nvshmemx_set_attr_uniqueid_args(rank->number, rank->settings.rank_count, &id,
                                          &attributes);
  if (all_succeed(library.nvshmemx_hostlib_init_attr(NVSHMEM_WITH_UNIQUE_ID, &attributes) != 0,
                  "did not start", error) < 0)
    return -1;
  /* In this mode its synchronizing calls end the process. */
  return all_succeed(library.nvshmemx_init_status() == NVSHMEM_LIMITED_SHARING,
                     "can share a GPU only under MPS, with CUDA_MPS_ACTIVE_THREAD_PERCENTAGE "
                     "adding up to 100 at most",
                     error);
}

static struct buffers *symmetric_buffers(const struct rank *rank, struct error *error) {
  size_t capacity_bytes = rank->capacity_bytes;
  if (start(rank, error) < 0)
    return NULL;
  void *memory = library.nvshmem_malloc(buffers_device_bytes(capacity_bytes));
  struct buffers *buffers = memory ? gpu_buffers(rank, capacity_bytes, memory, true, error) : NULL;
  return all_succeed(!buffers, "has no room for its buffers", error) < 0 ? NULL : buffers;
}

struct batch {
  struct exercise *exercise;
  size_t bytes;
};

static void sync_once(void *stream, void *context) {
  (void)context;
  library.nvshmemx_team_sync_on_stream(NVSHMEM_ALL_PES, stream);
}

static void sync_often(void *stream, void *context) {
  const struct batch *batch = context;
  for (size_t done = 0; done < batch->bytes; done += WORD_BYTES)
    sync_once(stream, NULL);
}

static void put_to_next(void *stream, void *context) {
  const struct batch *batch = context;
  const struct rank *rank = batch->exercise->rank;
  struct buffers *buffers = batch->exercise->buffers;
  library.nvshmemx_putmem_on_stream(buffers_incoming(buffers, 0),
                                    buffers_outgoing(buffers, 0, batch->bytes), batch->bytes,
                                    (rank->number + 1) % rank->settings.rank_count, stream);
  library.nvshmemx_quiet_on_stream(stream);
}

/* The first sync warms up, and starts all PEs' clocks together. */
static bool run(struct exercise *exercise, size_t bytes) {
  exercise->own_seconds = gpu_time_seconds(
      sync_once, exercise->is_latency ? sync_often : put_to_next, &(struct batch){exercise, bytes});
  return true;
}

struct result exercise_nvshmem(struct rank *rank, const struct order *order) {
  static struct buffers *buffers;
  static struct error refusal;
  if (!buffers && !*refusal.message)
    buffers = symmetric_buffers(rank, &refusal);
  if (!buffers) {
    struct result result = {0};
    TEXT_COPY(result.skipped, refusal.message);
    text_make_printable(result.skipped);
    return result;
  }
  bool syncs = order->operation == OP_NVSHMEM_SYNC;
  struct exercise exercise = {rank,
                              order,
                              buffers,
                              ALL_RANKS,
                              .is_latency = syncs,
                              .unit_bytes = WORD_BYTES,
                              .limit_bytes = syncs ? MOST_SYNCS * WORD_BYTES : 0,
                              .messages = syncs ? 0 : rank->settings.rank_count,
                              .run = run,
                              .verify = syncs ? NULL : sampler_verify_all};
  return sampler_measure(&exercise);
}
