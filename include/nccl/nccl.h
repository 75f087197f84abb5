/* The NCCL tests, which the GPU probe runs on its node and the MPI probe across hosts. */
#ifndef NCCL_NCCL_H
#define NCCL_NCCL_H

#include "run/probe.h"

/* For the end of a probe's choices of Tests. */
#define NCCL_TEST_NAMES "nccl", "nccl_all_gather", "nccl_reduce_scatter", "nccl_all_to_all"

struct fabric;

struct nccl_request {
  unsigned tests;        /* a bit for each of NCCL_TEST_NAMES; with none, nothing is done */
  bool has_other_tests;  /* which need part of the time, and go on where NCCL cannot run */
  struct fabric *fabric; /* the hosts of a <Job>; NULL in a <Probe> */
  uint64_t gpus;         /* a bit for each GPU that may take part; 0 for all */
  const char *obstacle;  /* why the tests must be skipped this time; else NULL */
  int ranks_per_host;    /* 0 for one on each GPU */
  int64_t size_bytes;    /* 0 to size messages by time */
  int repetitions;       /* 0 for the default */
  bool share_gpus;
  bool through_ports;
  bool beside_jobs;
  bool exclusive_too;
};

struct nccl_sweep;

/* Measures, and retests what reads low. Call it while the probe holds no GPU and runs no ranks:
 * each would take the other for a job. Its processes are gone when it returns. In a health run
 * it measures nothing, and the report repeats the last sweep's. */
struct nccl_sweep *nccl_measure(struct run *run, const struct nccl_request *request,
                                struct error *error);

/* Adds the links, checks and records to the sweep. Those links need no retest. */
int nccl_report(struct nccl_sweep *sweep, struct error *error);

/* `sweep` may be NULL. */
void nccl_free(struct nccl_sweep *sweep);

#endif
