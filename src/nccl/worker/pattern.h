/* The data that collectives carry, for the kernel and for its stand-in in the simulator.
 *
 * Elements are floats, as in training. Each is a whole number small enough that sums over all ranks
 * are exact in any order, so the result can be compared bit for bit. */
#ifndef NCCL_PATTERN_H
#define NCCL_PATTERN_H

#include "cuda/pattern.h"

#ifdef __CUDACC__
#define PATTERN_FUNCTION static __device__ inline
#else
#define PATTERN_FUNCTION static inline
#endif

/* Ranks differ by multiples of a step, which start again after this many. */
#define PATTERN_RANKS 61
/* Floats hold every whole number up to twice this. */
#define PATTERN_LIMIT (1U << 23)

/* The kernel's argument: an array of equal pieces, to fill or to check. Element `i` of a piece
 * stands for place `first_place + i` in the input of one rank, or in the sum over all ranks. */
struct nccl_pattern {
  float *data;
  uint32_t *wrong; /* set to 1 if an element differs; NULL to fill */
  uint64_t seed;
  uint32_t piece_count;
  uint32_t piece_length;
  uint32_t first_place;
  uint32_t rank;       /* whose input the first piece is; each further piece is the next rank's */
  uint32_t rank_count; /* of the collective */
  uint32_t is_sum;
};

/* An element is `bases` times one random number and `steps` times another. */
struct nccl_pattern_terms {
  uint32_t bases, steps;
  uint32_t base_mask, step_mask;
};

PATTERN_FUNCTION struct nccl_pattern_terms nccl_pattern_terms(const struct nccl_pattern *pattern,
                                                              uint32_t piece) {
  uint32_t ranks = pattern->rank_count;
  uint32_t range = PATTERN_LIMIT;
  for (uint32_t covered = 1; covered < ranks; covered *= 2)
    range /= 2;
  struct nccl_pattern_terms terms = {1, (pattern->rank + piece) % PATTERN_RANKS, range - 1,
                                     range / 64 - 1};
  if (pattern->is_sum) {
    uint32_t rest = ranks % PATTERN_RANKS;
    terms.bases = ranks;
    terms.steps =
        ranks / PATTERN_RANKS * (PATTERN_RANKS * (PATTERN_RANKS - 1) / 2) + rest * (rest - 1) / 2;
  }
  return terms;
}

/* Both numbers are odd, so no rank adds 0, and neighbours never send the same. */
PATTERN_FUNCTION float nccl_pattern_element(struct nccl_pattern_terms terms, uint64_t seed,
                                            uint32_t place) {
  uint64_t word = PATTERN_WORD(seed, (uint64_t)place);
  uint32_t base = ((uint32_t)(word >> 41) & terms.base_mask) | 1;
  uint32_t step = ((uint32_t)(word >> 24) & terms.step_mask) | 1;
  return (float)(terms.bases * base + terms.steps * step);
}

#endif
