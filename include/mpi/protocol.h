/* Rules that linkprobe and the ranks of linkprobe-mpi both follow. Their messages are in
 * mpi/messages.h. */
#ifndef MPI_PROTOCOL_H
#define MPI_PROTOCOL_H

#include "launch/fabric.h"

#include <stdbool.h>
#include <stdlib.h>

#define GRID_MAX_DIMENSIONS 4

/* Orders carry these numbers. */
enum operation {
  OP_BANDWIDTH = 0,
  OP_LATENCY = 1,
  OP_LAP = 2,
  OP_BARRIER = 3,
  OP_ALLREDUCE = 4,
  OP_HALO = 5, /* subject: twice the dimension, plus 1 for the falling direction */
  OP_GET = 6,  /* subject: the rank that owns the memory */
  OP_PUT = 7,
  OP_NVSHMEM_SYNC = 8,
  OP_NVSHMEM_PUT = 9,
  /* These two measure nothing, and have no report. */
  OP_RENEW = 10, /* the lease; its pairs are ranks that rank 0 cannot reach, each with its relay */
  OP_QUIT = 11,
  OPERATION_COUNT
};

/* For the order's pairs, whose sources report. The rest are for all ranks, and rank 0 reports. */
static inline bool operation_is_for_pairs(enum operation operation) {
  return operation == OP_BANDWIDTH || operation == OP_LATENCY;
}

static inline bool operation_uses_nvshmem(enum operation operation) {
  return operation == OP_NVSHMEM_SYNC || operation == OP_NVSHMEM_PUT;
}

static inline bool operation_uses_armci(enum operation operation) {
  return operation == OP_GET || operation == OP_PUT;
}

/* Whether MPI can fill in the extents that are 0 so that the grid has `rank_count` places. */
static inline bool grid_fits(const int *extents, int dimensions, int rank_count) {
  bool has_free_extent = false;
  for (int i = 0; i < dimensions; i++) {
    if (extents[i] && rank_count % extents[i])
      return false;
    rank_count /= extents[i] ? extents[i] : 1;
    has_free_extent |= !extents[i];
  }
  return has_free_extent || rank_count == 1;
}

/* Whether two ranks exchange greetings at the start: all do with rank 0, and in a large job
 * otherwise only with their like on the three hosts to either side. */
static inline bool ranks_greet(int rank_count, int ranks_per_host, int a, int b) {
  int apart = abs(a - b) <= rank_count / 2 ? abs(a - b) : rank_count - abs(a - b);
  return a != b && (rank_count <= FULL_SWEEP_MAX_RANKS || a == 0 || b == 0 ||
                    (apart <= 3 * ranks_per_host && apart % ranks_per_host == 0));
}

#endif
