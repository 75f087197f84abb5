/* Takes the best of a few short, verified samples, each sized by the time of the one before. */
#ifndef SAMPLER_H
#define SAMPLER_H

#include "buffers.h"
#include "pace.h"
#include "rank.h"

#define ALL_RANKS (-1)

/* One measurement, which all ranks that take part describe alike. */
struct exercise {
  const struct rank *rank;
  const struct order *order;
  struct buffers *buffers;
  int peer;            /* or ALL_RANKS */
  bool is_latency;     /* seconds per unit, else bytes per second */
  size_t unit_bytes;   /* a sample is a whole number of these */
  size_t limit_bytes;  /* of a sample; 0 for the capacity of the buffers */
  int messages;        /* how many cross links for each unit, over all ranks */
  bool naps_when_slow; /* its `run` waits only with `pace` */
  bool only_receives;
  bool checks_ports;  /* whether the data took them */
  enum pace pace;     /* set by the sampler */
  double own_seconds; /* set by a `run` that has a better clock */
  void *context;

  /* Untimed, before the ranks meet. May be NULL. */
  void (*prepare)(struct exercise *exercise, size_t bytes);
  /* Timed. Returns whether this rank's time counts. */
  bool (*run)(struct exercise *exercise, size_t bytes);
  /* NULL if this rank is sent nothing. */
  bool (*verify)(struct exercise *exercise, size_t bytes);
};

struct result sampler_measure(struct exercise *exercise);

/* A `verify` for a rank that is sent the whole sample. */
bool sampler_verify_all(struct exercise *exercise, size_t bytes);

#endif
