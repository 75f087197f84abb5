/* All kernels take the same arguments (see gpu_device_launch), and use no stack, so that the
 * context's limits can stay at 0. Buffers are aligned to 16 bytes and hold pairs of words. */
#include "cuda/pattern.h"

#define EACH_PAIR(i, words)                                                                        \
  for (uint64_t i = blockIdx.x * (uint64_t)blockDim.x + threadIdx.x; i < (words) / 2;              \
       i += gridDim.x * (uint64_t)blockDim.x)

extern "C" __global__ void fill(ulonglong2 *data, void *, uint64_t words, uint64_t seed) {
  EACH_PAIR(i, words) {
    data[i] = make_ulonglong2(PATTERN_WORD(seed, 2 * i), PATTERN_WORD(seed, 2 * i + 1));
  }
}

extern "C" __global__ void check(const ulonglong2 *data, uint32_t *wrong, uint64_t words,
                                 uint64_t seed) {
  bool differs = false;
  EACH_PAIR(i, words) {
    ulonglong2 pair = data[i];
    differs |= pair.x != PATTERN_WORD(seed, 2 * i) || pair.y != PATTERN_WORD(seed, 2 * i + 1);
  }
  if (differs)
    *wrong = 1;
}

extern "C" __global__ void copy(const ulonglong2 *__restrict__ from, ulonglong2 *__restrict__ to,
                                uint64_t words, uint64_t) {
#pragma unroll 4
  EACH_PAIR(i, words) {
    to[i] = from[i];
  }
}

/* One thread. Each load needs the one before it, and volatile keeps it out of the L1 cache. */
extern "C" __global__ void chase(const volatile uint64_t *data, uint32_t *wrong, uint64_t words,
                                 uint64_t seed) {
  uint64_t index = 0;
  bool differs = false;
  for (uint32_t hop = 0; hop < CHASE_HOPS; hop++) {
    uint64_t word = data[index];
    differs |= word != PATTERN_WORD(seed, index);
    index = CHASE_NEXT(word, hop, words);
  }
  if (differs)
    *wrong = 1;
}
