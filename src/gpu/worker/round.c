#include "round.h"

#include "base/clock.h"
#include "cuda/affinity.h"
#include "describe.h"
#include "flight.h"
#include "slots.h"
#include "traffic.h"

#define ALIGNMENT_BYTES 256
/* A copy takes less; past this, waiting should not cost a core. */
#define SPIN_SECONDS 0.002

/* One page that the host and every GPU can address. */
static struct signals {
  _Atomic uint32_t gate; /* the streams of a sample wait for its number */
  _Atomic uint32_t wrong[GPU_MAX];
} * signals;

struct round {
  const struct gpu_round_request *request;
  struct gpu_round_reply *reply;
  struct flight flights[GPU_MAX];
  int count;
};

static size_t aligned(size_t bytes) {
  return bytes + -bytes % ALIGNMENT_BYTES;
}

/* The next free part of a GPU's arena, after what the earlier flights use. */
static int reserve(const struct round *round, const struct gpu_device *gpu, size_t bytes,
                   CUdeviceptr *address, struct error *error) {
  size_t offset = 0;
  for (const struct flight *earlier = round->flights; earlier < round->flights + round->count;
       earlier++)
    if (earlier->from == gpu || earlier->to == gpu)
      offset += aligned(earlier->transfer->bytes);
  *address = gpu->arena + offset;
  return offset + bytes <= gpu->arena_bytes ? 0 : error_set(error, "the round exceeds its buffers");
}

static int find_end(int index, struct gpu_device **device, struct error *error) {
  if (index != GPU_HOST && (index < 0 || index >= GPU_MAX || !gpu_slots[index].claim.is_open))
    return error_set(error, "GPU %d is not open", index);
  *device = index == GPU_HOST ? NULL : &gpu_slots[index].device;
  return 0;
}

static int find_ends(struct flight *flight, struct error *error) {
  const struct gpu_transfer *transfer = flight->transfer;
  if (find_end(transfer->from, &flight->from, error) < 0 ||
      find_end(transfer->to, &flight->to, error) < 0 ||
      find_end(transfer->by, &flight->by, error) < 0)
    return -1;
  if (!flight->by || (flight->by != flight->from && flight->by != flight->to) ||
      transfer->pieces < 1 || !transfer->bytes || transfer->bytes % 16)
    return error_set(error, "a malformed transfer");
  return 0;
}

static int connect_pair(struct flight *flight, struct error *error) {
  int forward = gpu_device_reach(flight->from, flight->to, error);
  int backward = forward < 0 ? -1 : gpu_device_reach(flight->to, flight->from, error);
  flight->result->is_staged = forward == 0 || backward == 0;
  return backward < 0 ? -1 : 0;
}

static int place(const struct round *round, struct flight *flight, struct error *error) {
  size_t bytes = flight->transfer->bytes;
  int lane = 0;
  for (int i = 0; i < round->count; i++)
    lane += round->flights[i].by == flight->by;
  flight->sink = flight->by->sink.mapped;
  if (gpu_device_enter(flight->by, error) < 0 ||
      !(flight->lane = gpu_device_lane(flight->by, lane, error)) ||
      (flight->from && reserve(round, flight->from, bytes, &flight->source, error) < 0) ||
      (flight->to && reserve(round, flight->to, bytes, &flight->sink, error) < 0))
    return -1;
  if (!signals && CUDA_CALL(error, cuMemHostAlloc, (void **)&signals, sizeof *signals,
                            CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP) < 0)
    return -1;
  flight->gate = &signals->gate;
  flight->wrong = &signals->wrong[round->count];
  *flight->wrong = 0;
  return 0;
}

static int add_flight(struct round *round, int index, struct error *error) {
  struct flight flight = {.transfer = &round->request->transfers[index],
                          .result = &round->reply->results[index]};
  *flight.result = (struct gpu_transfer_result){0};
  if (find_ends(&flight, error) < 0)
    return -1;
  bool is_pair = flight.from && flight.to;
  if (is_pair && connect_pair(&flight, error) < 0)
    return -1;
  if (flight.result->is_staged && flight.transfer->engine != ENGINE_COPY)
    return 0;
  if (!is_pair && flight.transfer->bytes > flight.by->host_bytes)
    return error_set(error, "the round exceeds its host buffers");
  if (!is_pair && !round->count)
    gpu_affinity_bind(flight.by->numa_node);
  if (place(round, &flight, error) < 0)
    return -1;
  round->flights[round->count++] = flight;
  return 0;
}

/* Returns 1 if the stream is still at work at the deadline. */
static int wait_for(const struct gpu_device *gpu, CUstream stream, double deadline,
                    struct error *error) {
  if (gpu_device_enter(gpu, error) < 0)
    return -1;
  double began = clock_monotonic_seconds();
  CUresult result;
  while ((result = cuda.cuStreamQuery(stream)) == CUDA_ERROR_NOT_READY) {
    double now = clock_monotonic_seconds();
    /* We may have been kept off the CPU ourselves, so the stream has the last word. */
    if (now > deadline)
      return cuda.cuStreamQuery(stream) != CUDA_SUCCESS;
    if (now > began + SPIN_SECONDS)
      clock_sleep(SPIN_SECONDS / 10);
  }
  return gpu_driver_check(result, "a transfer", error);
}

/* This and the next three return 1 if any flight is stuck. */
static int settle(struct round *round, struct error *error) {
  double deadline = clock_monotonic_seconds() + round->request->patience_seconds;
  int any_stuck = 0;
  for (struct flight *flight = round->flights; flight < round->flights + round->count; flight++) {
    int stuck = wait_for(flight->by, flight->lane->stream, deadline, error);
    if (!stuck && flight->from)
      stuck = wait_for(flight->from, flight->from->work, deadline, error);
    if (!stuck && flight->to)
      stuck = wait_for(flight->to, flight->to->work, deadline, error);
    if (stuck < 0)
      return -1;
    flight->result->is_stuck = stuck;
    any_stuck |= stuck;
  }
  return any_stuck;
}

static int take_step(struct round *round, flight_step *step, struct error *error) {
  for (int i = 0; i < round->count; i++)
    if (step(&round->flights[i], error) < 0)
      return -1;
  if (step == gpu_flight_queue)
    signals->gate++;
  return step == gpu_flight_read_time ? 0 : settle(round, error);
}

static int transfer(struct round *round, struct error *error) {
  struct traffic_meter meter = {.gpu = round->flights[0].transfer->by,
                                .neighbours = round->request->watched};
  if (meter.neighbours)
    gpu_traffic_start(&meter);
  int status = take_step(round, gpu_flight_queue, error);
  if (meter.neighbours && status == 0)
    round->reply->traffic[round->reply->traffic_count++] = gpu_traffic_stop(&meter);
  return status;
}

static int take_sample(struct round *round, struct error *error) {
  int status = take_step(round, gpu_flight_fill, error);
  if (status == 0)
    status = transfer(round, error);
  if (status == 0)
    status = take_step(round, gpu_flight_check, error);
  if (status == 0)
    status = take_step(round, gpu_flight_read_time, error);
  return status;
}

static void finish(struct round *round, const struct flight *flight) {
  round->reply->bytes_moved += flight->bytes_moved;
  bool is_host_link = !flight->from || !flight->to;
  /* The link is still awake from the copies. */
  if (is_host_link && flight->transfer->reads_pcie && flight->result->samples &&
      !flight->result->is_stuck)
    flight->result->pcie = gpu_describe_pcie(flight->by->handle);
}

int gpu_round_run(const struct gpu_round_request *request, struct gpu_round_reply *reply,
                  struct error *error) {
  struct round round = {.request = request, .reply = reply};
  if (request->samples > GPU_MAX_REPETITIONS)
    return error_set(error, "too many samples");
  reply->bytes_moved = 0;
  reply->count = request->count;
  reply->traffic_count = 0;
  for (int i = 0; i < request->count; i++)
    if (add_flight(&round, i, error) < 0)
      return -1;
  int status = 0;
  for (int i = 0; i < request->samples && round.count && status == 0; i++)
    status = take_sample(&round, error);
  for (int i = 0; i < round.count && status >= 0; i++)
    finish(&round, &round.flights[i]);
  return status < 0 ? -1 : 0;
}
