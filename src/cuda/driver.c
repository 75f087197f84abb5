#include "cuda/driver.h"

#include "base/text.h"

#include <dlfcn.h>
#include <string.h>

struct cuda_driver cuda;
struct nvml_driver nvml;

struct library {
  void *handle;
  const char *missing; /* a symbol that it lacks */
};

static void *find(struct library *library, const char *symbol) {
  void *address = dlsym(library->handle, symbol);
  library->missing = address ? library->missing : symbol;
  return address;
}

static int open_library(struct library *library, const char *file, struct error *error) {
  *library = (struct library){.handle = dlopen(file, RTLD_LAZY)};
  return library->handle ? 0 : error_set(error, "no NVIDIA driver: %s", dlerror());
}

static int check_complete(const struct library *library, struct error *error) {
  return library->missing
             ? error_set(error, "the NVIDIA driver is too old: it lacks %s", library->missing)
             : 0;
}

/* Two steps, so that the name is quoted after the headers have renamed it. */
#define QUOTED(name) #name
#define FIND_CUDA(name) cuda.name = find(&library, QUOTED(name));
#define FIND_NVML(name) nvml.name = find(&library, QUOTED(name));
#define FIND_OPTIONAL_NVML(name) nvml.name = dlsym(library.handle, QUOTED(name));

int gpu_driver_start_cuda(struct error *error) {
  struct library library;
  if (open_library(&library, "libcuda.so.1", error) < 0)
    return -1;
  CUDA_FUNCTIONS(FIND_CUDA)
  FIND_CUDA(cuDevicePrimaryCtxRetain)
  cuda.create_context = find(&library, "cuCtxCreate_v2");
  cuda.elapsed_milliseconds = find(&library, "cuEventElapsedTime");
  if (check_complete(&library, error) < 0)
    return -1;
  /* CUDA_VISIBLE_DEVICES may hide every GPU; gpu_driver_find() then finds none. */
  CUresult result = cuda.cuInit(0);
  cuda.init_result = result;
  return result == CUDA_ERROR_NO_DEVICE ? 0 : gpu_driver_check(result, "cuInit", error);
}

int gpu_driver_start_nvml(struct error *error) {
  struct library library;
  if (open_library(&library, "libnvidia-ml.so.1", error) < 0)
    return -1;
  NVML_FUNCTIONS(FIND_NVML)
  NVML_OPTIONAL_FUNCTIONS(FIND_OPTIONAL_NVML)
  if (check_complete(&library, error) < 0)
    return -1;
  nvmlReturn_t result = nvml.nvmlInit();
  if (result != NVML_SUCCESS)
    return error_set(error, "no working NVIDIA driver: NVML says \"%s\"",
                     nvml.nvmlErrorString(result));
  return 0;
}

nvmlReturn_t gpu_driver_answer(nvmlReturn_t result) {
  nvml.said_lost |= result == NVML_ERROR_GPU_IS_LOST;
  return result;
}

int gpu_driver_check(CUresult result, const char *call, struct error *error) {
  if (result == CUDA_SUCCESS)
    return 0;
  const char *name = NULL;
  cuda.cuGetErrorName(result, &name);
  return error_set(error, "%s: %s (%d)", call, name ? name : "unknown error", result);
}

int gpu_driver_find(const char *uuid) {
  int count = 0;
  cuda.cuDeviceGetCount(&count);
  for (int ordinal = 0; ordinal < count; ordinal++) {
    CUdevice device;
    CUuuid bytes;
    if (cuda.cuDeviceGet(&device, ordinal) || cuda.cuDeviceGetUuid_v2(&bytes, device))
      continue;
    char text[NVML_DEVICE_UUID_V2_BUFFER_SIZE] = "GPU";
    for (int i = 0; i < 16; i++)
      TEXT_APPEND(text, i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "", "%02x",
                  (unsigned char)bytes.bytes[i]);
    if (strcmp(text, uuid) == 0)
      return ordinal;
  }
  return -1;
}
