/* A GPU's link to its host, PCIe or C2C: what it was built as, and what it should reach. */
#ifndef GPU_HOST_LINK_H
#define GPU_HOST_LINK_H

#include "machine.h"

/* Sets each GPU's `design_pcie`. In a guest, NVML's maximum may be more than the slot has, so there
 * it is what the judge expects: the best that the GPU or its like have shown under load. Call it
 * again after measuring, which loads the links. */
int gpu_host_link_survey(struct gpu_machine *machine, struct recall *recall, struct error *error);

bool gpu_host_link_is_c2c(const struct gpu *gpu);
/* "c2c" or "host_link". */
const char *gpu_host_link_medium(const struct gpu *gpu);

/* What the lanes carry; 0 if that is not known. */
double gpu_pcie_bytes_per_second(struct gpu_pcie pcie);

/* Rates of long one-way copies; 0 where they are not known. */
struct gpu_rates {
  double nominal; /* what the wires carry */
  double typical; /* what a healthy link reaches */
  double odd;     /* below this it is worth a warning */
  double least;   /* below this it is at fault */
};
struct gpu_rates gpu_host_link_rates(const struct gpu *gpu, bool to_gpu);

/* The same for a link that the catalogue does not know. */
struct gpu_rates gpu_rates_from_nominal(double bytes_per_second);

#endif
