/* The data that transfers carry, for kernels and the host alike. */
#ifndef CUDA_PATTERN_H
#define CUDA_PATTERN_H

#include <stdint.h>

/* Word `index` of the pattern `seed`. The factor is odd, so no two positions hold the same word. */
#define PATTERN_WORD(seed, index) (((seed) + (index)) * UINT64_C(0x9e3779b97f4a7c15))

#define CHASE_HOPS 1024
/* Where a pointer chase goes after reading `word` at hop `hop`: it cannot be fetched ahead. */
#define CHASE_NEXT(word, hop, words) ((uint32_t)(((word) >> 32) + (hop)*40503U) % (uint32_t)(words))

#endif
