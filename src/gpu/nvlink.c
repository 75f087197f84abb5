#include "nvlink.h"

#include "known.h"

#include <string.h>
#include <sys/param.h>

/* A guest with this many modules has a whole baseboard, and so its switches too. */
#define WHOLE_BOARD_GPUS 8
/* So few GPUs of a larger mesh always have links that lead out of their group. */
#define SMALL_MESH_GPUS 4

static int sum(const int values[GPU_MAX]) {
  int total = 0;
  for (int i = 0; i < GPU_MAX; i++)
    total += values[i];
  return total;
}

static bool is_module(const struct gpu *gpu) {
  return gpu->model->wiring != WIRING_OPTIONAL;
}

static void count_links(const struct gpu_machine *machine, struct gpu *gpu) {
  bool has_hidden_end = false;
  for (int link = 0; link < gpu->status.nvlinks; link++) {
    const char *end = gpu->status.nvlink_ends[link];
    gpu->is_switched |= strcmp(end, FAR_END_SWITCH) == 0;
    has_hidden_end |= strcmp(end, FAR_END_HIDDEN) == 0;
    for (int peer = 0; peer < machine->count; peer++)
      gpu->direct[peer] += strcmp(end, machine->gpus[peer].status.bus_id) == 0;
  }
  /* A hypervisor hides the switches, but also the rest of a mesh. */
  gpu->is_switched |= has_hidden_end && !sum(gpu->direct) && gpu->model->wiring != WIRING_MESH;
}

static int recall_direct(struct recall *recall, const char *a, const char *b) {
  struct hardware_id pair = observation_pair_hardware(a, b);
  return *pair.text ? (int)recall_best(recall, &gpu_nvlinks_gauge, pair.text) : 0;
}

/* What a GPU has been seen to have is part of its design. */
static void recall_links(const struct gpu_machine *machine, struct gpu *gpu,
                         struct recall *recall) {
  int best = (int)recall_best(recall, &gpu_nvlinks_gauge, gpu->status.uuid);
  gpu->design_nvlinks = MAX(gpu->status.nvlinks, best);
  for (int peer = 0; peer < machine->count; peer++) {
    int direct = recall_direct(recall, gpu->status.uuid, machine->gpus[peer].status.uuid);
    gpu->design_direct[peer] = MAX(gpu->direct[peer], direct);
  }
  for (const struct known_gpu *known = machine->known;
       known < machine->known + machine->known_count; known++) {
    const struct gpu *peer = gpu_by_uuid(machine, known->uuid);
    gpu->is_switched |= peer == gpu && best && known->is_switched;
    if ((!peer || !gpu_is_available(peer)) && gpu->status.nvlinks < best)
      gpu->orphaned_nvlinks += recall_direct(recall, gpu->status.uuid, known->uuid);
  }
  gpu->has_met_switch = gpu->is_switched;
}

/* What has been seen of the available GPUs of one model. */
struct family {
  int count;
  int most_links;
  int most_direct_links; /* that one has to GPUs which are visible */
  bool is_switched;
  bool is_all_there; /* on bare metal, and no GPU of the node is out of sight or out of use */
};

static struct family find_family(const struct gpu_machine *machine, const struct gpu *gpu) {
  struct family family = {.is_all_there = !gpu->status.is_guest && !machine->is_partial};
  for (const struct gpu *peer = machine->gpus; peer < machine->gpus + machine->count; peer++) {
    family.is_all_there &= gpu_is_available(peer);
    if (!gpu_is_like(gpu, peer))
      continue;
    family.count++;
    family.most_links = MAX(family.most_links, peer->design_nvlinks);
    family.most_direct_links = MAX(family.most_direct_links, sum(peer->design_direct));
    family.is_switched |= peer->is_switched;
  }
  return family;
}

/* Modules with not one link up among them. Clouds rent out a few of a board's GPUs like that. */
static bool is_dark_board(const struct gpu_machine *machine, const struct gpu *gpu,
                          const struct family *family) {
  if (!is_module(gpu) || family->most_links || !gpu->status.nvlink_connectors ||
      machine->driver.is_confidential)
    return false;
  return family->count >= WHOLE_BOARD_GPUS ||
         (family->count > 1 && !gpu->status.is_guest && !machine->is_partial);
}

static int count_partners(const struct gpu *gpu) {
  int partners = 0;
  for (int peer = 0; peer < GPU_MAX; peer++)
    partners += gpu->design_direct[peer] > 0;
  return partners;
}

/* Whether every link that the catalogue gives this GPU has a GPU here to lead to. */
static bool is_in_whole_mesh(const struct gpu *gpu, const struct family *family) {
  const struct gpu_model *model = gpu->model;
  if (!is_module(gpu))
    return count_partners(gpu) &&
           (count_partners(gpu) + 1 == model->mesh_gpus || family->is_all_there);
  return (model->mesh_gpus && family->count == model->mesh_gpus) ||
         (family->count <= SMALL_MESH_GPUS && family->most_direct_links >= model->nvlinks);
}

/* A board or a bridge shares a GPU's links evenly among its partners. */
static void expect_even_shares(const struct gpu_machine *machine, struct gpu *gpu,
                               const struct family *family) {
  const struct gpu_model *model = gpu->model;
  int group = is_module(gpu) ? family->count : count_partners(gpu) + 1;
  if (model->wiring == WIRING_MESH || model->mesh_gpus < 2 || group > model->mesh_gpus ||
      !family->most_direct_links)
    return;
  for (int i = 0; i < machine->count; i++) {
    const struct gpu *peer = &machine->gpus[i];
    if (peer != gpu && gpu_is_like(gpu, peer) && (is_module(gpu) || gpu->design_direct[i]))
      gpu->design_direct[i] = MAX(gpu->design_direct[i], model->nvlinks / (model->mesh_gpus - 1));
  }
}

static void apply_design(const struct gpu_machine *machine, struct gpu *gpu,
                         const struct family *family) {
  int catalogued = gpu->model->nvlinks, expected = 0;
  if (is_dark_board(machine, gpu, family)) {
    gpu->is_switched = true;
    expected = catalogued ? catalogued : gpu->status.nvlink_connectors;
  } else if (family->is_switched) {
    gpu->is_switched = true;
    bool is_slice = gpu->status.is_guest && machine->count < WHOLE_BOARD_GPUS;
    expected = MAX(family->most_links, is_slice ? 0 : catalogued);
    gpu->may_be_given_fewer = machine->count > 1 && expected && expected < catalogued;
  } else if (catalogued) {
    expect_even_shares(machine, gpu, family);
    expected = family->most_links && is_in_whole_mesh(gpu, family) ? catalogued : 0;
  } else if (family->is_all_there && (gpu->design_nvlinks || is_module(gpu))) {
    expected = family->most_links;
  }
  gpu->design_nvlinks = MAX(gpu->design_nvlinks, MAX(expected, sum(gpu->design_direct)));
}

bool gpu_nvlink_can_be_read(const struct gpu_machine *machine, int index) {
  return gpu_is_available(&machine->gpus[index]) && !machine->awaits_fabric;
}

int gpu_nvlink_missing_to(const struct gpu_machine *machine, int index, int peer) {
  const struct gpu *gpu = &machine->gpus[index];
  if (!gpu_is_available(gpu) || !gpu_is_available(&machine->gpus[peer]))
    return 0;
  return gpu->design_direct[peer] - gpu->direct[peer];
}

static int missing_to_known_peers(const struct gpu_machine *machine, int index) {
  int missing = 0;
  for (int peer = 0; peer < machine->count; peer++)
    missing += gpu_nvlink_missing_to(machine, index, peer);
  return missing;
}

int gpu_nvlink_missing(const struct gpu_machine *machine, int index) {
  const struct gpu *gpu = &machine->gpus[index];
  if (!gpu_is_available(gpu))
    return 0;
  return MAX(gpu->design_nvlinks - gpu->status.nvlinks - gpu->orphaned_nvlinks,
             missing_to_known_peers(machine, index));
}

/* Both ends of a direct link miss it. So where one GPU misses exactly as many links as all its
 * possible partners do together, theirs led to it. */
static void find_far_ends(struct gpu_machine *machine, int index) {
  struct gpu *gpu = &machine->gpus[index];
  int unplaced[GPU_MAX] = {0};
  for (int peer = 0; peer < machine->count; peer++)
    if (gpu_is_like(gpu, &machine->gpus[peer]) &&
        (is_module(gpu) || peer == index || gpu->direct[peer]))
      unplaced[peer] = gpu_nvlink_missing(machine, peer) - missing_to_known_peers(machine, peer);
  if (gpu->is_switched || 2 * unplaced[index] != sum(unplaced))
    return;
  for (int peer = 0; peer < machine->count; peer++) {
    if (peer == index)
      continue;
    gpu->design_direct[peer] += unplaced[peer];
    machine->gpus[peer].design_direct[index] += unplaced[peer];
  }
}

void gpu_nvlink_survey(struct gpu_machine *machine, struct recall *recall) {
  struct family families[GPU_MAX];
  for (int i = 0; i < machine->count; i++) {
    count_links(machine, &machine->gpus[i]);
    if (machine->gpus[i].is_described)
      recall_links(machine, &machine->gpus[i], recall);
  }
  for (int i = 0; i < machine->count; i++)
    families[i] = find_family(machine, &machine->gpus[i]);
  for (int i = 0; i < machine->count; i++)
    if (gpu_is_available(&machine->gpus[i]))
      apply_design(machine, &machine->gpus[i], &families[i]);
  for (int i = 0; i < machine->count; i++)
    find_far_ends(machine, i);
}

int gpu_nvlink_design_between(const struct gpu_machine *machine, int a, int b) {
  const struct gpu *first = &machine->gpus[a], *second = &machine->gpus[b];
  if (!first->is_switched || !second->is_switched)
    return first->design_direct[b];
  /* An operator may give a rack's GPUs to partitions that do not reach each other. */
  if (first->status.fabric.clique != second->status.fabric.clique)
    return 0;
  return MIN(first->design_nvlinks, second->design_nvlinks);
}

bool gpu_nvlink_joins(const struct gpu_machine *machine, int a, int b) {
  const struct gpu *first = &machine->gpus[a], *second = &machine->gpus[b];
  if (a == b || !gpu_nvlink_design_between(machine, a, b))
    return false;
  return first->is_switched ? first->status.nvlinks && second->status.nvlinks : first->direct[b];
}
