/* The options of `linkprobe gpu` and of a <Probe> block. */
#ifndef GPU_OPTIONS_H
#define GPU_OPTIONS_H

#include "cuda/limits.h"
#include "run/options.h"

enum when_busy { WHEN_BUSY_SKIP, WHEN_BUSY_PROBE };

struct gpu_options {
  struct sweep_options common;
  uint64_t from, to;  /* a bit for each GPU; none means all */
  uint64_t tests;     /* a bit for each of gpu_tests */
  int64_t size_bytes; /* 0 to choose it for each link */
  int repetitions;    /* likewise */
  int when_busy;
  bool probe_exclusive;
  unsigned nccl_tests; /* this and the next three as in struct nccl_request */
  int ranks_per_host;
  bool share_gpus;
  bool through_ports;
  double fabric_startup_seconds;
  const char *catalogue_path; /* NULL for the site's usual file */
  const char *capture_path;   /* NULL for none */
};

extern const struct option_set gpu_options;

#endif
