/* NVML's numbered fields. */
#ifndef GPU_FIELDS_H
#define GPU_FIELDS_H

#include "cuda/driver.h"

/* A field of the GPU (`link` 0) or of one of its links; NAN if it is not supported. */
double gpu_field_read(nvmlDevice_t device, unsigned id, unsigned link);

/* Its sum over the first `links` links, up to GPU_MAX_NVLINKS; NAN if none has it. */
double gpu_field_sum(nvmlDevice_t device, unsigned id, unsigned links);

#endif
