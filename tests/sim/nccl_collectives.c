/* The simulated NCCL's collectives. They wait in the simulated driver's streams. */
#include "nccl_sim.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HOP_SECONDS 1e-6

enum kind { ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, ALL_TO_ALL };

struct collective {
  enum kind kind;
  struct ncclComm *comm;
  const float *input;
  float *output;
  size_t count; /* as in the call: of the whole array for all-reduce, else of one rank's share */
  CUstream stream;
};

static size_t output_count(const struct collective *job) {
  bool has_all_shares = job->kind == ALL_GATHER || job->kind == ALL_TO_ALL;
  return job->count * (has_all_shares ? job->comm->rank_count : 1);
}

static size_t input_count(const struct collective *job) {
  bool has_all_shares = job->kind == REDUCE_SCATTER || job->kind == ALL_TO_ALL;
  return job->count * (has_all_shares ? job->comm->rank_count : 1);
}

SIM_UNCHECKED static void add_up(const struct ncclComm *comm, size_t offset, size_t count,
                                 float *restrict sum) {
  memcpy(sum, comm->meeting->slots[0] + offset, count * sizeof *sum);
  for (int rank = 1; rank < comm->rank_count; rank++) {
    const float *restrict terms = comm->meeting->slots[rank] + offset;
    for (size_t i = 0; i < count; i++)
      sum[i] += terms[i];
  }
}

/* Elements `at` to `at + count` of the array, or of every share. */
static void exchange(const struct collective *job, size_t at, size_t count, bool delivers) {
  const struct ncclComm *comm = job->comm;
  struct sim_meeting *meeting = comm->meeting;
  size_t ranks = comm->rank_count, rank = comm->rank, bytes = count * sizeof(float);
  for (size_t share = 0; share < input_count(job) / job->count; share++)
    memcpy(meeting->slots[rank] + share * count, job->input + share * job->count + at, bytes);
  pthread_barrier_wait(&meeting->barrier);
  if (job->kind == ALL_REDUCE) {
    size_t first = count * rank / ranks, end = count * (rank + 1) / ranks;
    add_up(comm, first, end - first, meeting->slots[ranks] + first);
  } else if (job->kind == REDUCE_SCATTER && delivers) {
    add_up(comm, rank * count, count, job->output + at);
  } else if (delivers) {
    size_t offset = job->kind == ALL_TO_ALL ? rank * count : 0;
    for (size_t peer = 0; peer < ranks; peer++)
      memcpy(job->output + peer * job->count + at, meeting->slots[peer] + offset, bytes);
  }
  pthread_barrier_wait(&meeting->barrier);
  if (job->kind == ALL_REDUCE && delivers)
    memcpy(job->output + at, meeting->slots[ranks], bytes);
}

/* In a ring every rank sends and receives n - 1 shares, and twice that many in an all-reduce. */
static double modelled_seconds(const struct collective *job) {
  const struct ncclComm *comm = job->comm;
  int ranks = comm->rank_count, next = (comm->rank + 1) % ranks;
  int previous = (comm->rank + ranks - 1) % ranks;
  struct sim_peer *peers = comm->meeting->peers;
  peers[comm->rank].bytes_per_second =
      fmin(sim_nccl_hop_bytes_per_second(comm, comm->rank, next),
           sim_nccl_hop_bytes_per_second(comm, previous, comm->rank));
  pthread_barrier_wait(&comm->meeting->barrier);
  double pace = INFINITY;
  for (int i = 0; i < ranks; i++)
    pace = fmin(pace, peers[i].bytes_per_second);
  double share_bytes = (double)(job->count * sizeof(float));
  int steps = ranks - 1;
  if (job->kind == ALL_REDUCE) {
    share_bytes /= ranks;
    steps *= 2;
  }
  return steps * (sim_number(sim_nccl("hop_us"), 1) * HOP_SECONDS + share_bytes / pace);
}

static bool loses_data(const struct ncclComm *comm) {
  for (int rank = 0; rank < comm->rank_count; rank++)
    if (sim_nccl_misses_rail(comm, rank, (rank + 1) % comm->rank_count))
      return true;
  return false;
}

static double perform(void *argument) {
  struct collective *job = argument;
  struct ncclComm *comm = job->comm;
  sim_load();
  if (sim_nccl_has_fault(comm, "hang") || sim_is(sim_nccl_link_fault(comm), "hang"))
    sim_hang();
  if (sim_nccl_has_fault(comm, "crash"))
    _exit(134);
  if (loses_data(comm)) {
    sim_nccl_say("transport/net_ib/p2p.cc:688 NCCL WARN NET/IB: Got completion from peer "
                 "10.0.0.1<1> with status=IBV_WC_RETRY_EXC_ERR(12)");
    comm->async_error = ncclSystemError;
    free(job);
    return 0;
  }
  sim_trace("nccl_collective %d", sim_nccl_gpu());
  usleep((useconds_t)(1e6 * sim_number(sim_nccl("collective_seconds"), 0)));
  double seconds = modelled_seconds(job);
  bool delivers = !(comm->completed++ && sim_nccl_has_fault(comm, "stale"));
  size_t most = SIM_SLOT_FLOATS / (input_count(job) / job->count);
  for (size_t at = 0; at < job->count; at += most)
    exchange(job, at, job->count - at < most ? job->count - at : most, delivers);
  if (sim_nccl_has_fault(comm, "wrong") || sim_is(sim_nccl_link_fault(comm), "flip"))
    *(unsigned char *)&job->output[output_count(job) - 1] ^= 1;
  free(job);
  return seconds;
}

static int queue(struct collective job, int type) {
  if (type != ncclFloat || !job.count ||
      !sim_find_block((CUdeviceptr)job.input, input_count(&job) * sizeof(float)) ||
      !sim_find_block((CUdeviceptr)job.output, output_count(&job) * sizeof(float)))
    return ncclInvalidUsage;
  int result = sim_nccl_connect(job.comm, job.kind, job.kind == ALL_TO_ALL);
  if (result != ncclSuccess)
    return result;
  struct collective *kept = malloc(sizeof *kept);
  if (!kept)
    return ncclSystemError;
  *kept = job;
  struct sim_operation operation = {.kind = SIM_CALL, .source = kept, .call = perform};
  return sim_queue(job.stream, operation) ? ncclInvalidUsage : ncclSuccess;
}

int ncclAllReduce(const void *input, void *output, size_t count, int type, int operation,
                  ncclComm_t comm, CUstream stream) {
  if (operation != ncclSum)
    return ncclInvalidUsage;
  return queue((struct collective){ALL_REDUCE, comm, input, output, count, stream}, type);
}

int ncclReduceScatter(const void *input, void *output, size_t output_count, int type, int operation,
                      ncclComm_t comm, CUstream stream) {
  if (operation != ncclSum)
    return ncclInvalidUsage;
  return queue((struct collective){REDUCE_SCATTER, comm, input, output, output_count, stream},
               type);
}

int ncclAllGather(const void *input, void *output, size_t input_count, int type, ncclComm_t comm,
                  CUstream stream) {
  return queue((struct collective){ALL_GATHER, comm, input, output, input_count, stream}, type);
}

/* The only group that it knows sends one share of an array to each rank in turn. */
static struct collective grouped;
static int sends, receives;

int ncclGroupStart(void) {
  grouped = (struct collective){.kind = ALL_TO_ALL};
  sends = receives = 0;
  return ncclSuccess;
}

int ncclSend(const void *input, size_t count, int type, int peer, ncclComm_t comm,
             CUstream stream) {
  if (peer == 0)
    grouped = (struct collective){ALL_TO_ALL, comm, input, NULL, count, stream};
  bool fits = type == ncclFloat && peer == sends++ && input == grouped.input + peer * count;
  return fits ? ncclSuccess : ncclInvalidUsage;
}

int ncclRecv(void *output, size_t count, int type, int peer, ncclComm_t comm, CUstream stream) {
  if (peer == 0)
    grouped.output = output;
  bool fits = type == ncclFloat && peer == receives++ && output == grouped.output + peer * count;
  return fits && comm == grouped.comm && stream == grouped.stream ? ncclSuccess : ncclInvalidUsage;
}

int ncclGroupEnd(void) {
  if (!sends || sends != grouped.comm->rank_count || receives != sends)
    return ncclInvalidUsage;
  return queue(grouped, ncclFloat);
}
