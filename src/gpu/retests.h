/* Measuring doubtful links again, each alone. The better reading stands. */
#ifndef GPU_RETESTS_H
#define GPU_RETESTS_H

#include "runner.h"

/* The links at these indices of the sweep, which the judge finds low. */
int gpu_retest_links(struct gpu_runner *runner, const size_t *indices, size_t count,
                     struct error *error);

#endif
