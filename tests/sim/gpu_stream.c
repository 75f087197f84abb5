/* The simulated driver's streams and events. Work runs when somebody asks whether it is done; what
 * is ready at that moment runs side by side, and shares links. */
#include "gpu_stream.h"

#include "cuda/pattern.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_STREAMS 1024
#define MAX_OPERATIONS 128

struct CUevent_st {
  CUcontext context;
  bool is_done;
  double seconds;
};

struct CUstream_st {
  CUcontext context;
  struct sim_operation operations[MAX_OPERATIONS];
  int count;
  bool is_stuck;
};

static CUstream streams[MAX_STREAMS];
static int stream_count;
double sim_clock_seconds;

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  SIM_LOCKED;
  if (sim_ready() || flags != CU_STREAM_NON_BLOCKING)
    return sim_ready() ? sim_ready() : CUDA_ERROR_NOT_SUPPORTED;
  if (stream_count == MAX_STREAMS || !(*stream = calloc(1, sizeof **stream)))
    return CUDA_ERROR_OUT_OF_MEMORY;
  (*stream)->context = sim_current;
  streams[stream_count++] = *stream;
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  if (sim_ready() || flags)
    return sim_ready() ? sim_ready() : CUDA_ERROR_NOT_SUPPORTED;
  if (!(*event = calloc(1, sizeof **event)))
    return CUDA_ERROR_OUT_OF_MEMORY;
  (*event)->context = sim_current;
  return CUDA_SUCCESS;
}

CUresult sim_queue(CUstream stream, struct sim_operation operation) {
  if (sim_ready() || !stream || stream->context != sim_current)
    return sim_ready() ? sim_ready() : CUDA_ERROR_INVALID_HANDLE;
  if (stream->count == MAX_OPERATIONS)
    return CUDA_ERROR_OUT_OF_MEMORY;
  stream->operations[stream->count++] = operation;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  if (event->context != sim_current)
    return CUDA_ERROR_INVALID_HANDLE;
  event->is_done = false;
  return sim_queue(stream, (struct sim_operation){.kind = SIM_RECORD, .event = event});
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value,
                             unsigned flags) {
  const struct sim_block *block = sim_find_block(address, sizeof value);
  if (!block || flags != CU_STREAM_WAIT_VALUE_EQ ||
      (!block->is_portable && block->context != sim_current))
    return CUDA_ERROR_INVALID_VALUE;
  return sim_queue(stream, (struct sim_operation){.kind = SIM_WAIT,
                                                  .source = block->memory +
                                                            (address - (CUdeviceptr)block->memory),
                                                  .value = value});
}

/* Newer headers declare only a later version. */
CUresult sim_elapsed(float *milliseconds, CUevent start, CUevent end) __asm__("cuEventElapsedTime");
CUresult sim_elapsed(float *milliseconds, CUevent start, CUevent end) {
  if (sim_ready() || start->context != end->context)
    return sim_ready() ? sim_ready() : CUDA_ERROR_INVALID_HANDLE;
  *milliseconds = (float)(1e3 * (end->seconds - start->seconds));
  return start->is_done && end->is_done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static bool is_runnable(const struct CUstream_st *stream) {
  for (int i = 0; i < stream->count; i++)
    if (stream->operations[i].kind == SIM_WAIT &&
        *(uint32_t *)stream->operations[i].source != stream->operations[i].value)
      return false;
  return stream->count && !stream->is_stuck;
}

static bool uses_link(const struct sim_operation *operation) {
  return operation->flow.from != operation->flow.to || operation->kind == SIM_COPY;
}

/* Returns false if the copy never completes. */
static bool perform_with_faults(const struct sim_operation *operation) {
  bool copies = operation->kind == SIM_COPY;
  const json_t *fault = copies ? sim_link(operation->flow.from, operation->flow.to, "fault") : NULL;
  static int copies_done;
  if (sim_is(fault, "freeze") || (copies && sim_gpu(operation->flow.from, "lost")))
    sim_hang();
  if (sim_is(fault, "crash"))
    _exit(134);
  for (int i = 0; sim_is(fault, "flood") || (sim_is(fault, "rubbish") && !i); i++)
    dprintf(STDOUT_FILENO, "%4000s%s", "NVRM: Xid 79", sim_is(fault, "flood") ? "" : "\n");
  if (sim_is(fault, "error"))
    sim_sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
  if (!sim_is(fault, "drop") && !(sim_is(fault, "stale") && copies_done++ % 3))
    sim_perform(operation);
  if (sim_is(fault, "flip"))
    ((char *)operation->sink)[operation->bytes * 5 / 7] ^= 4;
  return !sim_is(fault, "hang");
}

static double duration_seconds(const struct sim_operation *operation, double bytes_per_second) {
  static unsigned seed;
  seed = seed ? seed : (unsigned)sim_number(sim_machine("seed"), getpid());
  double latency =
      1e-6 * sim_number(sim_link(operation->flow.from, operation->flow.to, "latency_us"), 2);
  double noise = 1 + sim_number(sim_machine("noise"), 0) * rand_r(&seed) / RAND_MAX;
  if (operation->kind == SIM_CHASE)
    return CHASE_HOPS * latency / 2;
  double moving = (double)operation->bytes / bytes_per_second;
  return (sim_is_captured(&operation->flow) ? fmax(latency, moving) : latency + moving) * noise;
}

static void count_pcie_bytes(const struct sim_operation *operation) {
  const struct sim_flow *flow = &operation->flow;
  if (!uses_link(operation) || operation->kind == SIM_CHASE || !sim_uses_pcie(flow))
    return;
  if (flow->from != SIM_HOST)
    sim_uses[flow->from].pcie_sent_bytes += (double)operation->bytes;
  if (flow->to != SIM_HOST)
    sim_uses[flow->to].pcie_received_bytes += (double)operation->bytes;
}

/* Returns when it ends. */
static double drain(CUstream stream, double bytes_per_second) {
  double now = sim_clock_seconds;
  for (int i = 0; i < stream->count && !stream->is_stuck; i++) {
    const struct sim_operation *operation = &stream->operations[i];
    if (operation->kind == SIM_RECORD)
      *operation->event = (struct CUevent_st){stream->context, true, now};
    if (operation->kind == SIM_CALL)
      now += operation->call(operation->source);
    count_pcie_bytes(operation);
    if (operation->kind >= SIM_COPY)
      stream->is_stuck = !perform_with_faults(operation);
    if (uses_link(operation))
      now += duration_seconds(operation, bytes_per_second);
    sim_uses[stream->context->gpu].has_copied |= uses_link(operation);
  }
  stream->count = 0;
  return now;
}

static void advance(void) {
  static struct sim_flow flows[MAX_STREAMS];
  static int flow_of[MAX_STREAMS];
  int count = 0;
  size_t bytes = 0;
  char names[2048] = "";
  for (int i = 0; i < stream_count; i++) {
    flow_of[i] = -1;
    for (int j = 0; j < streams[i]->count && is_runnable(streams[i]); j++) {
      const struct sim_operation *operation = &streams[i]->operations[j];
      if (!uses_link(operation))
        continue;
      bytes += operation->kind == SIM_CHASE ? CHASE_HOPS * sizeof(uint64_t) : operation->bytes;
      if (flow_of[i] >= 0)
        continue;
      flows[flow_of[i] = count++] = operation->flow;
      snprintf(strchr(names, 0), sizeof names - strlen(names), " %d>%d", operation->flow.from,
               operation->flow.to);
    }
  }
  if (count) {
    sim_load();
    usleep((useconds_t)(1e6 * sim_number(sim_machine("real_seconds_per_batch"), 0)));
  }
  double end = sim_clock_seconds;
  for (int i = 0; i < stream_count; i++)
    if (is_runnable(streams[i]))
      end = fmax(end, drain(streams[i],
                            flow_of[i] < 0 ? 0 : sim_bytes_per_second(flows, count, flow_of[i])));
  if (count)
    sim_trace("batch %.9f %zu%s", end - sim_clock_seconds, bytes, names);
  sim_clock_seconds = end;
}

CUresult cuStreamQuery(CUstream stream) {
  if (!sim_ready() && stream->count)
    advance();
  return sim_ready()                         ? sim_ready()
         : stream->count || stream->is_stuck ? CUDA_ERROR_NOT_READY
                                             : CUDA_SUCCESS;
}
