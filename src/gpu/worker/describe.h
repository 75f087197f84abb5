/* Asks NVML and sysfs about a GPU's design and its links' present state. Nothing that these give
 * can be trusted once `nvml.said_lost` is set. */
#ifndef GPU_DESCRIBE_H
#define GPU_DESCRIBE_H

#include "cuda/driver.h"
#include "gpu/protocol.h"

/* Fails if the GPU does not even tell what it is. Sockets matter only among several GPUs. */
nvmlReturn_t gpu_describe(nvmlDevice_t device, bool finds_socket, struct gpu_status *status);

struct gpu_path_reply gpu_describe_path(nvmlDevice_t device, nvmlDevice_t peer);

struct gpu_pcie gpu_describe_pcie(nvmlDevice_t device);

#endif
