#include "exercises.h"

#include <string.h>

/* Larger messages between ranks of one host time its memory, not the path between them. */
#define SHARED_MEMORY_BYTES (1 << 20)
#define HALO_FACE_BYTES (256 << 10)

static bool is_source(const struct exercise *exercise) {
  return exercise->rank->number == exercise->order->subject;
}

static void start_send(struct exercise *exercise, size_t offset, size_t bytes, int to,
                       MPI_Request *request) {
  MPI_Isend(buffers_outgoing(exercise->buffers, offset, bytes), (int)bytes, MPI_BYTE, to, TAG_DATA,
            MPI_COMM_WORLD, request);
}

static void start_receive(struct exercise *exercise, size_t offset, size_t bytes, int from,
                          MPI_Request *request) {
  MPI_Irecv(buffers_incoming(exercise->buffers, offset), (int)bytes, MPI_BYTE, from, TAG_DATA,
            MPI_COMM_WORLD, request);
}

static void send_data(struct exercise *exercise, size_t offset, size_t bytes, int to) {
  MPI_Request request;
  start_send(exercise, offset, bytes, to, &request);
  pace_wait(exercise->pace, &request);
}

static void receive_data(struct exercise *exercise, size_t offset, size_t bytes, int from) {
  MPI_Request request;
  start_receive(exercise, offset, bytes, from, &request);
  pace_wait(exercise->pace, &request);
  buffers_arrived(exercise->buffers, offset, bytes);
}

/* A send completes once its data is queued, so the source times up to the other's receipt. */
static bool transfer(struct exercise *exercise, size_t bytes) {
  MPI_Request receipt;
  if (is_source(exercise)) {
    MPI_Irecv(NULL, 0, MPI_BYTE, exercise->peer, TAG_RECEIPT, MPI_COMM_WORLD, &receipt);
    send_data(exercise, 0, bytes, exercise->peer);
  } else {
    receive_data(exercise, 0, bytes, exercise->peer);
    MPI_Isend(NULL, 0, MPI_BYTE, exercise->peer, TAG_RECEIPT, MPI_COMM_WORLD, &receipt);
  }
  pace_wait(exercise->pace, &receipt);
  return is_source(exercise);
}

/* Data that was just written lies in its sender's cache, so the first copy of it would time the
 * distance between two cores, which changes from one sweep to the next. */
static void warm_caches(struct exercise *exercise, size_t bytes) {
  transfer(exercise, bytes);
  if (!is_source(exercise))
    memset(buffers_incoming(exercise->buffers, 0), 0, bytes);
}

struct result exercise_bandwidth(struct rank *rank, const struct order *order) {
  bool is_local = rank_shares_host(rank, order->peer);
  bool shares_memory = is_local && rank->buffers == rank->host_buffers;
  bool receives = rank->number != order->subject;
  struct exercise exercise = {rank,
                              order,
                              rank->buffers,
                              order->peer,
                              .unit_bytes = WORD_BYTES,
                              .limit_bytes = shares_memory ? SHARED_MEMORY_BYTES : 0,
                              .messages = 1,
                              .naps_when_slow = true,
                              .only_receives = receives,
                              .checks_ports = !is_local,
                              .run = transfer,
                              .verify = receives ? sampler_verify_all : NULL};
  if (shares_memory && !rank->settings.size_bytes) {
    exercise.prepare = warm_caches;
    exercise.messages = 2;
  }
  return sampler_measure(&exercise);
}

/* With blocking calls, as applications make them: polling would add to so short a time. */
static bool ping_pong(struct exercise *exercise, size_t bytes) {
  struct buffers *buffers = exercise->buffers;
  for (size_t half = !is_source(exercise), end = half + 2 * bytes / WORD_BYTES; half < end;
       half++) {
    size_t offset = (half - !is_source(exercise)) / 2 * WORD_BYTES;
    if (half % 2 == 0) {
      MPI_Send(buffers_outgoing(buffers, offset, WORD_BYTES), WORD_BYTES, MPI_BYTE, exercise->peer,
               TAG_DATA, MPI_COMM_WORLD);
    } else {
      MPI_Recv(buffers_incoming(buffers, offset), WORD_BYTES, MPI_BYTE, exercise->peer, TAG_DATA,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      buffers_arrived(buffers, offset, WORD_BYTES);
    }
  }
  return is_source(exercise);
}

static struct result time_words(struct exercise exercise) {
  exercise.is_latency = true;
  exercise.unit_bytes = WORD_BYTES;
  return sampler_measure(&exercise);
}

struct result exercise_latency(struct rank *rank, const struct order *order) {
  struct result result =
      time_words((struct exercise){rank, order, rank->buffers, order->peer, .messages = 2,
                                   .run = ping_pong, .verify = sampler_verify_all});
  result.value /= 2;
  return result;
}

static bool pass_round(struct exercise *exercise, size_t bytes) {
  int own = exercise->rank->number, count = exercise->rank->settings.rank_count;
  for (size_t offset = 0; offset < bytes; offset += WORD_BYTES) {
    if (own == 0)
      send_data(exercise, offset, WORD_BYTES, 1);
    receive_data(exercise, offset, WORD_BYTES, (own + count - 1) % count);
    if (own != 0)
      send_data(exercise, offset, WORD_BYTES, (own + 1) % count);
  }
  return own == 0;
}

struct result exercise_lap(struct rank *rank, const struct order *order) {
  return time_words((struct exercise){rank, order, rank->buffers, ALL_RANKS,
                                      .messages = rank->settings.rank_count, .run = pass_round,
                                      .verify = sampler_verify_all});
}

static bool meet(struct exercise *exercise, size_t bytes) {
  for (size_t offset = 0; offset < bytes; offset += exercise->unit_bytes)
    MPI_Barrier(MPI_COMM_WORLD);
  return true;
}

struct result exercise_barrier(struct rank *rank, const struct order *order) {
  return time_words((struct exercise){rank, order, rank->host_buffers, ALL_RANKS, .run = meet});
}

static bool add_up(struct exercise *exercise, size_t bytes) {
  for (size_t offset = 0; offset < bytes; offset += WORD_BYTES)
    MPI_Allreduce(buffers_outgoing(exercise->buffers, offset, WORD_BYTES),
                  buffers_incoming(exercise->buffers, offset), 1, MPI_UINT64_T, MPI_SUM,
                  MPI_COMM_WORLD);
  return true;
}

static bool verify_sums(struct exercise *exercise, size_t bytes) {
  return buffers_verify(exercise->buffers, 0, bytes, exercise->rank->settings.rank_count);
}

struct result exercise_allreduce(struct rank *rank, const struct order *order) {
  return time_words((struct exercise){rank, order, rank->host_buffers, ALL_RANKS,
                                      .messages = rank->settings.rank_count, .run = add_up,
                                      .verify = verify_sums});
}

/* What MPI_Cart_shift gives on a periodic grid without reordering: the last dimension is the one
 * along which ranks follow each other. */
static int neighbour(const struct rank *rank, int dimension, int shift) {
  const struct rank_settings *settings = &rank->settings;
  int stride = 1;
  for (int later = dimension + 1; later < settings->grid.dimensions; later++)
    stride *= settings->grid.extents[later];
  int extent = settings->grid.extents[dimension];
  int place = rank->number / stride % extent;
  return rank->number + ((place + shift + extent) % extent - place) * stride;
}

static bool exchange_faces(struct exercise *exercise, size_t bytes) {
  int dimension = exercise->order->subject / 2, shift = exercise->order->subject % 2 ? -1 : 1;
  size_t face_bytes = exercise->unit_bytes;
  for (size_t offset = 0; offset < bytes; offset += face_bytes) {
    MPI_Request sent;
    start_send(exercise, offset, face_bytes, neighbour(exercise->rank, dimension, shift), &sent);
    receive_data(exercise, offset, face_bytes, neighbour(exercise->rank, dimension, -shift));
    pace_wait(exercise->pace, &sent);
  }
  return true;
}

struct result exercise_halo(struct rank *rank, const struct order *order) {
  size_t fixed_bytes = (size_t)rank->settings.size_bytes;
  struct exercise exercise = {rank,
                              order,
                              rank->buffers,
                              ALL_RANKS,
                              .is_latency = true,
                              .unit_bytes = fixed_bytes ? fixed_bytes : HALO_FACE_BYTES,
                              .messages = rank->settings.rank_count,
                              .naps_when_slow = true,
                              .run = exchange_faces,
                              .verify = sampler_verify_all};
  return sampler_measure(&exercise);
}
