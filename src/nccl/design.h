/* What a collective should reach, from the links and ports that carry it. */
#ifndef NCCL_DESIGN_H
#define NCCL_DESIGN_H

#include "sweep.h"

/* Each sets the link's `typical` and `least`, where they can be known. */
void nccl_design_pair(const struct nccl_sweep *sweep, const struct nccl_layer *layer,
                      const struct nccl_entrant *entrant, struct link *link);
void nccl_design_whole(const struct nccl_sweep *sweep, enum nccl_collective collective,
                       const struct nccl_reading *reading, struct link *link);

#endif
