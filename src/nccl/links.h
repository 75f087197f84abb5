/* Describes a reading as a link, for the run's sweep or for a sketch. */
#ifndef NCCL_LINKS_H
#define NCCL_LINKS_H

#include "sweep.h"

/* The reading is a value, or is down or corrupt. */
struct link *nccl_add_entrant_link(const struct nccl_sweep *sweep, const struct nccl_layer *layer,
                                   const struct nccl_entrant *entrant, struct sweep *results,
                                   struct error *error);
/* With NCCL_LATENCY in place of a collective, that test. */
#define NCCL_LATENCY NCCL_COLLECTIVE_COUNT
struct link *nccl_add_whole_link(const struct nccl_sweep *sweep, int collective,
                                 const struct nccl_reading *reading, struct sweep *results,
                                 struct error *error);

const char *nccl_whole_test(int collective);
double nccl_whole_value(const struct nccl_sweep *sweep, int collective,
                        const struct nccl_reading *reading);

#endif
