/* Limits that linkprobe and its GPU workers share. */
#ifndef CUDA_LIMITS_H
#define CUDA_LIMITS_H

#define GPU_MAX 64
#define GPU_MAX_REPETITIONS 1000
#define GPU_MAX_NVLINKS 36

/* How often a probe asks whether a job has come. A job spends longer than this making its context,
 * and only then can it be disturbed. */
#define GPU_CLAIM_CHECK_SECONDS 0.02

#endif
