#include "device.h"

#include "cuda/affinity.h"

#define BLOCK_THREADS 512
#define BLOCKS_PER_MULTIPROCESSOR 2

/* What nvcc made of kernels.cu. */
extern const char gpu_kernels_image[];
__asm__(".pushsection .rodata\n.balign 16\ngpu_kernels_image:\n"
        ".incbin \"src/gpu/worker/kernels.fatbin\"\n.popsection");

static const char *const kernel_names[KERNEL_COUNT] = {"fill", "check", "copy", "chase"};

static int create_context(struct gpu_device *gpu, bool *is_taken, struct error *error) {
  CUresult result = cuda.create_context(&gpu->context, CU_CTX_MAP_HOST, gpu->device);
  /* These reserves are half of a context's memory, and our kernels use none of them. */
  static const CUlimit limits[] = {CU_LIMIT_STACK_SIZE, CU_LIMIT_MALLOC_HEAP_SIZE,
                                   CU_LIMIT_PRINTF_FIFO_SIZE};
  for (int i = 0; i < 3 && result == CUDA_SUCCESS; i++)
    cuda.cuCtxSetLimit(limits[i], 0);
  const char *call = result ? "cuCtxCreate" : "cuMemAlloc";
  result = result ? result : cuda.cuMemAlloc(&gpu->arena, gpu->arena_bytes);
  *is_taken = result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_DEVICE_UNAVAILABLE;
  return gpu_driver_check(result, call, error);
}

static int load_kernels(struct gpu_device *gpu, struct error *error) {
  CUmodule module;
  if (CUDA_CALL(error, cuModuleLoadData, &module, gpu_kernels_image) < 0)
    return error_prefix(error, "the kernels were built with a CUDA that this GPU or driver lacks");
  for (int i = 0; i < KERNEL_COUNT; i++)
    if (CUDA_CALL(error, cuModuleGetFunction, &gpu->kernels[i], module, kernel_names[i]) < 0)
      return -1;
  return CUDA_CALL(error, cuDeviceGetAttribute, &gpu->multiprocessors,
                   CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, gpu->device);
}

static enum gpu_open_outcome pin_host_buffers(struct gpu_device *gpu, struct error *reason) {
  size_t source_bytes = gpu->host_bytes + HOST_SHIFTS * HOST_SHIFT_BYTES;
  source_bytes += -source_bytes % HOST_SHIFT_BYTES;
  size_t size = source_bytes + gpu->host_bytes;
  size += -size % HOST_SHIFT_BYTES;
  struct host_buffer *source = &gpu->source;
  source->memory = gpu_affinity_allocate(gpu->numa_node, size, &gpu->is_local, reason);
  if (!source->memory)
    return OPEN_SET_UP_WRONG;
  CUresult result = cuda.cuMemHostRegister(source->memory, size, CU_MEMHOSTREGISTER_DEVICEMAP);
  if (gpu_driver_check(result, "cuMemHostRegister", reason) < 0 ||
      CUDA_CALL(reason, cuMemHostGetDevicePointer, &source->mapped, source->memory, 0) < 0) {
    gpu->host_bytes = 0;
    error_format_prefix(reason, "cannot pin host memory");
    return result == CUDA_ERROR_NOT_SUPPORTED ? OPEN_WITHOUT_HOST : OPEN_SET_UP_WRONG;
  }
  gpu->sink = (struct host_buffer){source->memory + source_bytes, source->mapped + source_bytes};
  return OPEN_READY;
}

enum gpu_open_outcome gpu_device_open(struct gpu_device *gpu, int ordinal, struct error *reason) {
  bool is_taken = false;
  if (CUDA_CALL(reason, cuDeviceGet, &gpu->device, ordinal) < 0 ||
      create_context(gpu, &is_taken, reason) < 0 ||
      CUDA_CALL(reason, cuStreamCreate, &gpu->work, CU_STREAM_NON_BLOCKING) < 0)
    return is_taken ? OPEN_TAKEN : OPEN_BROKEN;
  if (load_kernels(gpu, reason) < 0)
    return OPEN_SET_UP_WRONG;
  return gpu->host_bytes ? pin_host_buffers(gpu, reason) : OPEN_READY;
}

int gpu_device_enter(const struct gpu_device *gpu, struct error *error) {
  return CUDA_CALL(error, cuCtxSetCurrent, gpu->context);
}

struct lane *gpu_device_lane(struct gpu_device *gpu, int index, struct error *error) {
  struct lane *lane = &gpu->lanes[index];
  if (!lane->stream &&
      (CUDA_CALL(error, cuStreamCreate, &lane->stream, CU_STREAM_NON_BLOCKING) < 0 ||
       CUDA_CALL(error, cuEventCreate, &lane->start, CU_EVENT_DEFAULT) < 0 ||
       CUDA_CALL(error, cuEventCreate, &lane->end, CU_EVENT_DEFAULT) < 0))
    return NULL;
  return lane;
}

int gpu_device_launch(const struct gpu_device *gpu, enum gpu_kernel kernel, CUstream stream,
                      CUdeviceptr data, CUdeviceptr result, size_t bytes, uint64_t seed,
                      struct error *error) {
  uint64_t words = bytes / sizeof(uint64_t);
  void *arguments[] = {&data, &result, &words, &seed};
  bool alone = kernel == KERNEL_CHASE;
  return CUDA_CALL(error, cuLaunchKernel, gpu->kernels[kernel],
                   alone ? 1 : gpu->multiprocessors * BLOCKS_PER_MULTIPROCESSOR, 1, 1,
                   alone ? 1 : BLOCK_THREADS, 1, 1, 0, stream, arguments, NULL);
}

int gpu_device_reach(struct gpu_device *gpu, const struct gpu_device *peer, struct error *error) {
  int possible = 0;
  if (gpu_device_enter(gpu, error) < 0 ||
      CUDA_CALL(error, cuDeviceCanAccessPeer, &possible, gpu->device, peer->device) < 0)
    return -1;
  CUresult result =
      possible ? cuda.cuCtxEnablePeerAccess(peer->context, 0) : CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
  /* Without NVSwitch a GPU has room for eight peers. */
  if (result == CUDA_ERROR_PEER_ACCESS_UNSUPPORTED || result == CUDA_ERROR_TOO_MANY_PEERS)
    return 0;
  if (result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED)
    return 1;
  return gpu_driver_check(result, "cuCtxEnablePeerAccess", error) < 0 ? -1 : 1;
}
