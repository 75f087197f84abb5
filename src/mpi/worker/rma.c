/* One-sided transfers through ARMCI-MPI. One rank owns the only allocation that is not empty, and
 * each of the others reads or writes its own slice of it. */
#include "exercises.h"

#include "base/text.h"

#include <armci.h>
#include <string.h>

#define ALLOCATION_BYTES (8 << 20)

struct slice {
  size_t offset, bytes;
};

static bool is_owner(const struct exercise *exercise) {
  return exercise->rank->number == exercise->order->subject;
}

static struct slice own_slice(const struct exercise *exercise, size_t bytes) {
  int own = exercise->rank->number;
  size_t slice_bytes = bytes / (exercise->rank->settings.rank_count - 1);
  return (struct slice){(own - (own > exercise->order->subject)) * slice_bytes, slice_bytes};
}

/* ARMCI_Barrier also brings the owner's view of its memory and the others' into line. */
static void offer(struct exercise *exercise, size_t bytes) {
  if (is_owner(exercise))
    memcpy(exercise->context, buffers_outgoing(exercise->buffers, 0, bytes), bytes);
  ARMCI_Barrier();
}

static bool access_slice(struct exercise *exercise, size_t bytes) {
  struct slice slice = own_slice(exercise, bytes);
  char *remote = (char *)exercise->context + slice.offset;
  int owner = exercise->order->subject;
  if (!is_owner(exercise) && exercise->order->operation == OP_GET) {
    ARMCI_Get(remote, buffers_incoming(exercise->buffers, slice.offset), (int)slice.bytes, owner);
  } else if (!is_owner(exercise)) {
    ARMCI_Put((void *)buffers_outgoing(exercise->buffers, slice.offset, slice.bytes), remote,
              (int)slice.bytes, owner);
    ARMCI_Fence(owner);
  }
  /* The owner has to keep calling MPI, or a Get may never be served. */
  pace_barrier(exercise->pace);
  return true;
}

static bool verify_read(struct exercise *exercise, size_t bytes) {
  struct slice slice = own_slice(exercise, bytes);
  return is_owner(exercise) || buffers_verify(exercise->buffers, slice.offset, slice.bytes, 1);
}

static bool verify_written(struct exercise *exercise, size_t bytes) {
  ARMCI_Barrier();
  return !is_owner(exercise) ||
         memcmp(exercise->context, buffers_outgoing(exercise->buffers, 0, bytes), bytes) == 0;
}

struct result exercise_rma(struct rank *rank, const struct order *order) {
  struct result result = {0};
  size_t unit_bytes = WORD_BYTES * (rank->settings.rank_count - 1);
  size_t fixed_bytes = (size_t)rank->settings.size_bytes;
  size_t bytes = fixed_bytes ? fixed_bytes + unit_bytes : ALLOCATION_BYTES;
  void **bases = calloc(rank->settings.rank_count, sizeof *bases);
  if (!ARMCI_Initialized())
    ARMCI_Init();
  if (bases && ARMCI_Malloc(bases, rank->number == order->subject ? (armci_size_t)bytes : 0) == 0) {
    bool reads = order->operation == OP_GET;
    struct exercise exercise = {rank,
                                order,
                                rank->host_buffers,
                                ALL_RANKS,
                                .unit_bytes = unit_bytes,
                                .limit_bytes = bytes,
                                .messages = 1,
                                .context = bases[order->subject],
                                .prepare = reads ? offer : NULL,
                                .run = access_slice,
                                .verify = reads ? verify_read : verify_written};
    result = sampler_measure(&exercise);
    ARMCI_Free(bases[rank->number]);
  } else {
    TEXT_COPY(result.skipped, "ARMCI could not allocate its memory");
  }
  free(bases);
  return result;
}
