/* Whether the GPUs that NVLinks join may reach each other's memory. */
#include "nvlink.h"
#include "observe.h"

/* What one source, NVML or CUDA, says of each GPU's peers. */
struct access {
  const struct gauge *gauge;
  const char *source;
  uint64_t known[GPU_MAX], refused[GPU_MAX];
};

static const struct gauge nvml_gauge = {"peer_access", OBSERVED_STATE, .medium = "nvlink",
                                        .is_routine = true};
static const struct gauge cuda_gauge = {"cuda_peer_access", OBSERVED_STATE, .medium = "nvlink",
                                        .is_routine = true};

static void say_refused(struct observation *observation, const struct access *access,
                        const char *whom) {
  observation_say(
      observation,
      "%s gives %s no peer access although NVLinks are up, so copies go through the host",
      access->source, whom);
}

static void read_pair(struct observation *pair, const struct access *access, int a, int b) {
  observation_set_state(pair, access->known[a] & GPU_BIT(b), access->refused[a] & GPU_BIT(b));
}

static void observe_pairs(const struct gpu_observer *self, const struct access *access,
                          const uint64_t *joined, size_t fabric) {
  const struct gpu_machine *machine = self->machine;
  size_t of_gpus[GPU_MAX];
  for (int i = 0; i < machine->count; i++) {
    of_gpus[i] = self->sweep->observation_count;
    struct observation *gpu = gpu_observe_gpu(self->sweep, access->gauge, &machine->gpus[i]);
    gpu->gathers = GATHERS_TWO;
    observation_set_state(gpu, access->known[i] & joined[i], false);
    if (access->refused[i])
      say_refused(gpu, access, "it");
  }
  for (int a = 0; a < machine->count; a++) {
    for (int b = a + 1; b < machine->count; b++) {
      if (!(joined[a] & GPU_BIT(b)))
        continue;
      struct observation *pair =
          gpu_observe_pair(self->sweep, access->gauge, &machine->gpus[a], &machine->gpus[b]);
      read_pair(pair, access, a, b);
      if (observation_is_wrong(pair))
        say_refused(pair, access, "them");
      if (pair->seen != LINK_UNKNOWN)
        sweep_observe_within(self->sweep, fabric);
      sweep_observe_within(self->sweep, of_gpus[a]);
      sweep_observe_within(self->sweep, of_gpus[b]);
    }
  }
}

static void observe(const struct gpu_observer *self, const struct access *access,
                    const uint64_t *joined) {
  uint64_t all = 0;
  for (int i = 0; i < self->machine->count; i++)
    all |= joined[i];
  if (!all)
    return;
  size_t index = self->sweep->observation_count;
  struct observation *fabric = sweep_observe(self->sweep, access->gauge, NVLINK_FABRIC, NULL);
  say_refused(fabric, access, "the GPUs");
  /* Two GPUs on a switch have nothing between them but the fabric. */
  int first = __builtin_ctzll(all);
  if (__builtin_popcountll(all) == 2 && self->machine->gpus[first].is_switched) {
    read_pair(fabric, access, first, __builtin_ctzll(all & ~GPU_BIT(first)));
    return;
  }
  fabric->gathers = GATHERS_ALL;
  observe_pairs(self, access, joined, index);
}

void gpu_observe_access(const struct gpu_observer *self) {
  const struct gpu_machine *machine = self->machine;
  struct access by_nvml = {&nvml_gauge, .source = "the driver"};
  struct access by_cuda = {&cuda_gauge, .source = "CUDA"};
  uint64_t joined[GPU_MAX] = {0}, tried = 0;
  for (int i = 0; i < machine->count; i++) {
    const struct gpu *gpu = &machine->gpus[i];
    for (int peer = 0; peer < machine->count; peer++)
      if (gpu_nvlink_can_be_read(machine, i) && gpu_nvlink_can_be_read(machine, peer) &&
          gpu_nvlink_joins(machine, i, peer))
        joined[i] |= GPU_BIT(peer);
    by_nvml.known[i] = joined[i];
    by_nvml.refused[i] = gpu->without_access;
    by_cuda.known[i] = gpu->tried_access;
    by_cuda.refused[i] = gpu->refused_access & ~gpu->without_access;
    tried |= gpu->tried_access;
  }
  observe(self, &by_nvml, joined);
  if (tried)
    observe(self, &by_cuda, joined);
}
