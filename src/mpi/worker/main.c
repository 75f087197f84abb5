/* linkprobe-mpi: one rank. It measures what linkprobe orders, and knows nothing of health. */
#include "base/text.h"
#include "exercises.h"
#include "gpu.h"
#include "hello.h"
#include "launch/rank.h"
#include "library.h"
#include "orders.h"
#include "pauses.h"
#include "placement.h"
#include "report.h"

#include <string.h>
#include <unistd.h>

/* At 400 Gbit/s this takes 0.7 ms, of which a message's fixed cost is about 1%. */
#define BUFFER_BYTES (32 << 20)

static exercise_function *const exercises[OPERATION_COUNT] = {
    [OP_BANDWIDTH] = exercise_bandwidth,
    [OP_LATENCY] = exercise_latency,
    [OP_LAP] = exercise_lap,
    [OP_BARRIER] = exercise_barrier,
    [OP_ALLREDUCE] = exercise_allreduce,
    [OP_HALO] = exercise_halo,
#ifdef HAVE_ARMCI
    [OP_GET] = exercise_rma,
    [OP_PUT] = exercise_rma,
#endif
#ifdef HAVE_CUDA
    [OP_NVSHMEM_SYNC] = exercise_nvshmem,
    [OP_NVSHMEM_PUT] = exercise_nvshmem,
#endif
};

static int read_settings(const char *text, struct rank *rank, struct error *error) {
  struct rank_settings *settings = &rank->settings;
  if (rank_settings_decode(text, settings, error) < 0)
    return -1;
  settings->size_bytes -= settings->size_bytes % (int64_t)WORD_BYTES;
  rank->capacity_bytes = BUFFER_BYTES + (size_t)settings->size_bytes;
  return 0;
}

static bool uses_gpu(const struct rank_settings *settings) {
  return settings->gpu.buffers || settings->gpu.nvshmem;
}

static int start_mpi(struct rank *rank, struct error *error) {
  /* Otherwise one host that drops packets hangs MPI_Init on all, and none can say which it is. */
  setenv("UCX_TCP_CONN_NB", "y", 0);
  /* A CUDA-aware MPICH would open GPUs that may be busy or paused, to ask about every pointer. */
  if (!uses_gpu(&rank->settings))
    setenv("MPIR_CVAR_ENABLE_GPU", "0", 0);
  library_prepare();
  int threads, count;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threads);
  MPI_Comm_size(MPI_COMM_WORLD, &count);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank->number);
  if (count == rank->settings.rank_count)
    return 0;
  if (count == 1)
    return error_set(error,
                     "every process is rank 0 of 1, so the launcher does not match the MPI "
                     "library: use that MPI's own mpiexec, or srun --mpi=%s",
                     library_srun_plugin());
  return error_set(error, "the launcher started %d ranks, not %d", count,
                   rank->settings.rank_count);
}

#ifdef HAVE_CUDA
/* Some MPIs look for the context as they start. Ranks that share a GPU wait for MPI's start all
 * the same, or the first context would look like a job to the others. */
static int start_on_gpu(struct rank *rank, struct error *error) {
  const struct gpu_settings *gpu = &rank->settings.gpu;
  if ((!gpu->share && gpu_open(error) < 0) || start_mpi(rank, error) < 0 ||
      (gpu->share && gpu_open(error) < 0))
    return -1;
  bool takes_pointers = library_takes_gpu_memory();
  if (gpu->buffers)
    rank->buffers =
        gpu_buffers(rank, rank->capacity_bytes, NULL, takes_pointers || gpu->force_direct, error);
  return rank->buffers ? 0 : -1;
}
#else
#define gpu_choose(rank, hello) TEXT_COPY((hello)->no_gpu, "linkprobe-mpi was built without CUDA")
#define start_on_gpu start_mpi
#define gpu_look() false
#endif

/* It is left without dimensions if the ranks that are left do not fill it. */
static void choose_grid(struct grid *grid, int rank_count) {
  if (grid_fits(grid->extents, grid->dimensions, rank_count))
    MPI_Dims_create(rank_count, grid->dimensions, grid->extents);
  else
    grid->dimensions = 0;
}

static void carry_out(struct rank *rank, const struct order *order) {
  struct result result = {.skipped = "linkprobe-mpi was built without the library for this test"};
  if (exercises[order->operation])
    result = exercises[order->operation](rank, order);
  result.step = order->step;
  if (rank->number == (operation_is_for_pairs(order->operation) ? order->subject : 0))
    report_send((struct report){.kind = REPORT_RESULT, .result = result});
}

static void say_hello(const struct rank *rank) {
  struct hello hello = {0};
  hello_describe(&rank->settings, &hello);
  if (!uses_gpu(&rank->settings))
    pauses_find(&rank->settings, hello.busy);
  if (uses_gpu(&rank->settings) && !hello_refuses(&hello))
    gpu_choose(rank, &hello);
  report_send((struct report){.kind = REPORT_HELLO, .hello = hello});
  /* A rank that ended would take the job with it before the others had said hello. */
  if (hello_refuses(&hello))
    for (;;)
      pause();
}

/* A rank on a GPU has its own way to yield, for it must let go of the GPU first. */
static void leave_if_paused(const struct rank *rank) {
  struct report leaving = {.kind = REPORT_LEAVING};
  if (uses_gpu(&rank->settings) || !pauses_find(&rank->settings, leaving.leaving_reason))
    return;
  report_send(leaving);
  for (;;)
    pause();
}

static int serve(struct rank *rank, struct error *error) {
  struct rank_settings *settings = &rank->settings;
  say_hello(rank);
  if (!uses_gpu(settings))
    placement_bind(rank);
  rank->host_buffers = buffers_new(rank->capacity_bytes, settings->seed, NULL, error);
  rank->buffers = rank->host_buffers;
  struct ready ready = {0};
  if (!rank->buffers || (uses_gpu(settings) ? start_on_gpu : start_mpi)(rank, error) < 0 ||
      orders_greet(rank, &ready.port, error) < 0)
    return -1;
  choose_grid(&settings->grid, settings->rank_count);
  ready.grid = settings->grid;
  TEXT_COPY(ready.buffers, buffers_kind(rank->buffers));
  report_send((struct report){.kind = REPORT_READY, .ready = ready});
  struct order order;
  while (orders_next(rank, &order, error) == 0) {
    if (order.operation == OP_QUIT) {
      pace_barrier(PACE_NAP);
      return 0;
    }
    leave_if_paused(rank);
    rank->is_beside_job = gpu_look();
    if (order.operation != OP_RENEW)
      carry_out(rank, &order);
  }
  return -1;
}

int main(int argc, char **argv) {
  if (argc == 2 && strcmp(argv[1], ASK_FOR_SRUN_PLUGIN) == 0) {
    dprintf(STDOUT_FILENO, "%s\n", library_srun_plugin());
    _exit(0);
  }
  rank_bind_daemon();
  struct rank rank = {.number = rank_from_launcher()};
  struct error error;
  bool failed = read_settings(argc == 2 ? argv[1] : "", &rank, &error) < 0 ||
                report_start(rank.number, rank.settings.patience_seconds, &error) < 0 ||
                serve(&rank, &error) < 0;
  if (failed) {
    struct report report = {.kind = REPORT_ERROR};
    TEXT_COPY(report.error.host, hello_host_name().text);
    TEXT_COPY(report.error.message, error.message);
    report_send(report);
  }
  /* MPICH 4.0.2 can hang in MPI_Finalize over TCP, and nothing of this process is needed again. */
  _exit(failed ? 2 : 0);
}
