#include "host_link.h"

#include "base/parse.h"
#include "base/text.h"
#include "observe.h"

#include <math.h>
#include <sys/param.h>

/* Healthy links reach 76 to 92% of their nominal rate, and one at half its width under 50%. */
#define TYPICAL_OF_NOMINAL 0.85
#define LEAST_OF_NOMINAL 0.60
/* Healthy hosts differ by a tenth, and Azure rejects its own at 13 to 19% under the typical. */
#define ODD_OF_TYPICAL 0.85
/* C2C is as quick as the host's memory, which differs from one Grace to the next. */
#define C2C_LEAST_OF_TYPICAL 0.60
#define C2C_TYPICAL_OF_NOMINAL 0.70

double gpu_pcie_bytes_per_second(struct gpu_pcie pcie) {
  static const double lane[] = {0, 0.25e9, 0.5e9, 0.985e9, 1.969e9, 3.938e9, 7.563e9};
  if (pcie.generation < 0 || pcie.generation >= (int)COUNT_OF(lane))
    return 0;
  return lane[pcie.generation] * pcie.width;
}

bool gpu_host_link_is_c2c(const struct gpu *gpu) {
  return gpu->model->c2c_links || gpu->status.c2c_links;
}

const char *gpu_host_link_medium(const struct gpu *gpu) {
  return gpu_host_link_is_c2c(gpu) ? "c2c" : "host_link";
}

struct gpu_rates gpu_rates_from_nominal(double bytes_per_second) {
  return (struct gpu_rates){.nominal = bytes_per_second,
                            .typical = TYPICAL_OF_NOMINAL * bytes_per_second,
                            .least = LEAST_OF_NOMINAL * bytes_per_second};
}

static struct gpu_rates c2c_rates(const struct gpu *gpu, double catalogued) {
  double nominal = gpu->status.c2c_links * gpu->status.c2c_raw_bytes_per_second;
  double typical = catalogued ? catalogued : C2C_TYPICAL_OF_NOMINAL * nominal;
  return (struct gpu_rates){.nominal = fmax(nominal, typical),
                            .typical = typical,
                            .least = C2C_LEAST_OF_TYPICAL * typical};
}

static struct gpu_rates pcie_rates(const struct gpu *gpu, double catalogued) {
  double nominal = gpu_pcie_bytes_per_second(gpu->design_pcie);
  double catalogued_nominal = gpu_pcie_bytes_per_second(gpu->model->pcie);
  /* A width under x4 is invented, or belongs to a GPU with some other link to its host. */
  if (gpu->design_pcie.width < 4 || gpu->status.is_vgpu)
    return (struct gpu_rates){0};
  if (catalogued_nominal)
    nominal = fmin(nominal, catalogued_nominal);
  struct gpu_rates rates = gpu_rates_from_nominal(nominal);
  if (catalogued) {
    rates.typical = catalogued_nominal ? catalogued * nominal / catalogued_nominal : catalogued;
    rates.odd = ODD_OF_TYPICAL * rates.typical;
    rates.least = fmin(rates.least, rates.odd);
  }
  /* A guest cannot see the switches, sockets and other guests between the GPU and its memory. */
  if (gpu->status.is_guest) {
    rates.odd = fmax(rates.odd, rates.least);
    rates.least = 0;
  }
  return rates;
}

struct gpu_rates gpu_host_link_rates(const struct gpu *gpu, bool to_gpu) {
  double catalogued =
      to_gpu ? gpu->model->to_gpu_bytes_per_second : gpu->model->to_host_bytes_per_second;
  return gpu_host_link_is_c2c(gpu) ? c2c_rates(gpu, catalogued) : pcie_rates(gpu, catalogued);
}

/* An idle link narrows and slows to save power, so its state counts only if it is the best. */
static void note_load(struct gpu *gpu) {
  const struct gpu_status *status = &gpu->status;
  struct gpu_pcie *loaded = &gpu->loaded_pcie;
  bool works = gpu->has_job && status->utilization_percent > 0;
  if (!loaded->width && (works || status->pcie.width >= status->built_pcie.width))
    loaded->width = status->pcie.width;
  if (!loaded->generation && (works || status->pcie.generation >= status->built_pcie.generation))
    loaded->generation = status->pcie.generation;
  /* What the link has carried refutes a width that a hypervisor has invented. */
  while (status->is_guest && loaded->width && loaded->generation &&
         loaded->width < status->built_pcie.width &&
         gpu->best_host_bytes_per_second > gpu_pcie_bytes_per_second(*loaded))
    loaded->width *= 2;
  /* It also refutes a generation that was read after the link had gone back to rest. */
  while (loaded->width && loaded->generation &&
         loaded->generation < status->built_pcie.generation &&
         gpu->best_host_bytes_per_second > gpu_pcie_bytes_per_second(*loaded))
    loaded->generation++;
}

static void describe_width(struct observation *width) {
  observation_say(width, "PCIe link is x%.0f of x%.0f", width->level.value, width->expected.value);
}

static void describe_c2c(struct observation *links) {
  observation_say(links, "%.0f of %.0f C2C links to the host are up", links->level.value,
                  links->expected.value);
}

static const struct gauge width_gauge = {"pcie_width", OBSERVED_LEVEL, .medium = "host_link",
                                         .describe = describe_width};
static const struct gauge generation_gauge = {"pcie_generation", OBSERVED_LEVEL,
                                              .medium = "host_link", .is_routine = true};
static const struct gauge c2c_gauge = {"c2c_links", OBSERVED_LEVEL, .medium = "c2c",
                                       .describe = describe_c2c};

static uint64_t model_class(const struct gpu *gpu) {
  return gpu_is_available(gpu) ? observation_class(0, gpu->status.model) : 0;
}

static struct observation *observe_pcie(struct sweep *sweep, const struct gauge *gauge,
                                        const struct gpu *gpu, int loaded, int built) {
  struct observation *pcie = gpu_observe_gpu(sweep, gauge, gpu);
  if (loaded && built && !gpu->is_lost)
    pcie->level.value = loaded;
  pcie->ceiling = built;
  if (gpu->status.is_guest)
    pcie->class = model_class(gpu);
  else
    pcie->design.value = built;
  return pcie;
}

/* Its width, and then its generation. */
static void observe_lanes(struct sweep *sweep, const struct gpu *gpu) {
  struct gpu_pcie loaded = gpu->loaded_pcie, built = gpu->status.built_pcie;
  /* Beside C2C, PCIe carries no copies, so any width will do. */
  observe_pcie(sweep, &width_gauge, gpu, loaded.width, built.width)->is_unjudged =
      gpu_host_link_is_c2c(gpu);
  /* A GPU at rest may stay at a lower speed, so that alone convicts nothing. */
  observe_pcie(sweep, &generation_gauge, gpu, loaded.generation, built.generation)->is_unjudged =
      true;
}

static int expected_or_built(const struct observation *pcie) {
  return (int)(pcie->expected.value ? fmin(pcie->expected.value, pcie->ceiling) : pcie->ceiling);
}

int gpu_host_link_survey(struct gpu_machine *machine, struct recall *recall, struct error *error) {
  struct sweep sketch = {0};
  for (int i = 0; i < machine->count; i++) {
    note_load(&machine->gpus[i]);
    observe_lanes(&sketch, &machine->gpus[i]);
  }
  int status = recall_for_sketch(recall, &sketch, error);
  for (size_t i = 0; status == 0 && i < (size_t)machine->count; i++) {
    struct gpu *gpu = &machine->gpus[i];
    gpu->design_pcie.width = expected_or_built(&sketch.observations[2 * i]);
    gpu->design_pcie.generation = expected_or_built(&sketch.observations[2 * i + 1]);
    if (gpu_host_link_is_c2c(gpu))
      gpu->design_pcie.width = gpu->loaded_pcie.width = gpu->status.pcie.width;
  }
  sweep_clear(&sketch);
  return status;
}

static void quote_generation(struct sweep *sweep, const struct gpu *gpu) {
  int generation = gpu->loaded_pcie.generation;
  if (!gpu->best_host_bytes_per_second || !generation || generation >= gpu->design_pcie.generation)
    return;
  char evidence[64];
  snprintf(evidence, sizeof evidence, "PCIe link runs at generation %d of %d", generation,
           gpu->design_pcie.generation);
  sweep_add_evidence(sweep, gpu->name, evidence);
}

static void observe_c2c(struct sweep *sweep, const struct gpu *gpu) {
  struct observation *links = gpu_observe_gpu(sweep, &c2c_gauge, gpu);
  if (!gpu->is_lost)
    links->level.value = gpu->status.c2c_links;
  links->design.value = MIN(gpu->model->c2c_links, gpu->status.c2c_connectors);
  links->class = model_class(gpu);
}

void gpu_observe_host_links(const struct gpu_observer *self) {
  const struct gpu_machine *machine = self->machine;
  for (const struct gpu *gpu = machine->gpus; gpu < machine->gpus + machine->count; gpu++) {
    observe_lanes(self->sweep, gpu);
    quote_generation(self->sweep, gpu);
    if (gpu->status.c2c_connectors)
      observe_c2c(self->sweep, gpu);
  }
}
