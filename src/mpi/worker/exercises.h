/* The measurements. Every rank that an order is for calls the same one. */
#ifndef EXERCISES_H
#define EXERCISES_H

#include "sampler.h"

typedef struct result exercise_function(struct rank *rank, const struct order *order);

exercise_function exercise_bandwidth;
exercise_function exercise_latency; /* half a round trip */
exercise_function exercise_lap;
exercise_function exercise_barrier;
exercise_function exercise_allreduce;
exercise_function exercise_halo;
exercise_function exercise_nvshmem; /* OP_NVSHMEM_SYNC and OP_NVSHMEM_PUT */
exercise_function exercise_rma;     /* OP_GET and OP_PUT */

#endif
