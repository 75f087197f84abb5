/* The options of `linkprobe mpi` and of mpi_ring's <Job> blocks. */
#ifndef MPI_OPTIONS_H
#define MPI_OPTIONS_H

#include "launch/fabric.h"
#include "mpi/protocol.h"

enum mpi_test {
  TEST_RING,
  TEST_PAIRS,
  TEST_HALO,
  TEST_RMA,
  TEST_BARRIER,
  TEST_ALLREDUCE,
  TEST_NVSHMEM,
  MPI_TEST_COUNT, /* NCCL_TEST_NAMES follow */
};

enum buffer_place { BUFFERS_HOST, BUFFERS_CUDA };

struct grid {
  int extents[GRID_MAX_DIMENSIONS]; /* 0 where MPI may choose */
  int dimensions;
};

struct mpi_options {
  struct launch_options launch;
  uint64_t tests; /* a bit for each enum mpi_test */
  struct grid grid;
  int64_t size_bytes;
  int repetitions;
  int buffers; /* enum buffer_place */
  bool force_direct;
  bool share_gpus;
  unsigned nccl_tests; /* as in struct nccl_request; `tests` has the others */
  bool through_ports;
  int when_busy; /* 1 to measure beside a job */
};

extern const struct option_set mpi_options;

static inline bool mpi_options_ask_for(const struct mpi_options *options, enum mpi_test test) {
  return options->tests >> test & 1;
}

static inline bool mpi_options_need_gpus(const struct mpi_options *options) {
  return options->buffers == BUFFERS_CUDA || mpi_options_ask_for(options, TEST_NVSHMEM);
}

static inline const struct mpi_options *mpi_options_of(const struct fabric *fabric) {
  return (const struct mpi_options *)fabric->options;
}

#endif
