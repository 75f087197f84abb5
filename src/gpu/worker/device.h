/* One GPU with a context, buffers and kernels. Nothing here is ever freed: a worker lasts for one
 * sweep, and ending the process is quicker than taking a context apart. */
#ifndef GPU_DEVICE_H
#define GPU_DEVICE_H

#include "cuda/driver.h"
#include "gpu/protocol.h"

/* Each copy from the host starts at another page of its source, so that its data differs from the
 * last one's without a refill. The CPU must not fill or check these buffers: a copy that has to
 * snoop its caches reads a tenth low. */
#define HOST_SHIFT_BYTES 4096
#define HOST_SHIFTS 256

enum gpu_kernel { KERNEL_FILL, KERNEL_CHECK, KERNEL_COPY, KERNEL_CHASE, KERNEL_COUNT };

/* Where one transfer is queued and timed. */
struct lane {
  CUstream stream;
  CUevent start, end;
};

struct host_buffer {
  char *memory;
  CUdeviceptr mapped; /* the same, for kernels */
};

struct gpu_device {
  nvmlDevice_t handle;
  CUdevice device;
  CUcontext context;
  CUfunction kernels[KERNEL_COUNT];
  int multiprocessors;
  CUstream work; /* fills and checks, apart from what is timed */
  struct lane lanes[GPU_MAX];
  CUdeviceptr arena;
  size_t arena_bytes;

  int numa_node;
  bool is_local; /* its host buffers are on that node */
  size_t host_bytes;
  struct host_buffer source, sink;
  uint64_t source_seed; /* 0 until it is filled */
  unsigned source_uses;
};

/* The caller has set `handle`, `arena_bytes`, `host_bytes` (0 for no host buffers) and
 * `numa_node`. Several GPUs may be opened at once, each by its own thread. */
enum gpu_open_outcome gpu_device_open(struct gpu_device *gpu, int ordinal, struct error *reason);

/* Makes its context current. */
int gpu_device_enter(const struct gpu_device *gpu, struct error *error);

/* These need its context to be current. */
struct lane *gpu_device_lane(struct gpu_device *gpu, int index, struct error *error);
int gpu_device_launch(const struct gpu_device *gpu, enum gpu_kernel kernel, CUstream stream,
                      CUdeviceptr data, CUdeviceptr result, size_t bytes, uint64_t seed,
                      struct error *error);

/* Enables access to `peer`'s memory. Returns 1 if it has that, and 0 if it cannot. */
int gpu_device_reach(struct gpu_device *gpu, const struct gpu_device *peer, struct error *error);

#endif
