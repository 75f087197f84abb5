/* Readings and designs that are odd and prove no fault. They give warnings. */
#include "observe.h"

#include "base/text.h"
#include "nvlink.h"

#include <math.h>
#include <string.h>

#define PCIE_PEERS "pcie_peer_access"
/* Through the root complex, pairs on one switch share its uplink and get about half. */
#define ACS_SHARE_OF_DISTANT 0.7
/* A copy through the host reaches about four fifths of the slower host link. */
#define SLOW_SHARE_OF_HOST_LINK 0.5
#define FALLEN_SHARE 0.8

/* A one-way rate that nothing else has lowered, or 0. */
static double clean_rate(const struct gpu_task *task, const struct sweep *sweep) {
  const struct link *link = gpu_task_link(task, sweep);
  bool counts = task->test->is_plain && link_was_measured(link) && !link->reading.doubt;
  return counts ? link->reading.value : 0;
}

static struct gpu_rates design_rates(const struct gpu_task *task,
                                     const struct gpu_machine *machine) {
  struct gpu_route route = gpu_route_find(machine, task->src, task->dst);
  return gpu_route_rates(&route, task->bytes);
}

static const struct gauge design_rate_gauge = {"design_rate", OBSERVED_STATE, .only_warns = true,
                                               .is_routine = true, .is_shown_by_links = true};
static const struct gauge acs_gauge = {"acs", OBSERVED_STATE, .medium = "pcie", .only_warns = true};
static const struct gauge slow_access_gauge = {"slow_peer_access", OBSERVED_STATE, .medium = "pcie",
                                               .only_warns = true};
static const struct gauge slot_gauge = {"slot", OBSERVED_STATE, .only_warns = true};
static const struct gauge unused_gauge = {"unused_nvlinks", OBSERVED_STATE, .only_warns = true};

static void observe_design_rates(const struct gpu_observer *self) {
  const struct gpu_machine *machine = self->machine;
  bool has_nvlinks = false;
  for (const struct gpu *gpu = machine->gpus; gpu < machine->gpus + machine->count; gpu++) {
    struct observation *rate = gpu_observe_gpu(self->sweep, &design_rate_gauge, gpu);
    TEXT_COPY(rate->medium, gpu_host_link_medium(gpu));
    has_nvlinks |= gpu->design_nvlinks > 0;
  }
  if (!has_nvlinks || machine->count < 2)
    return;
  struct observation *rate = sweep_observe(self->sweep, &design_rate_gauge, NVLINK_FABRIC, NULL);
  TEXT_COPY(rate->medium, "nvlink");
}

/* What a pair pushes with peer access over PCIe, or 0. */
static double pcie_peer_rate(const struct gpu_observer *self, const struct gpu_task *task) {
  if (task->src < 0 || task->dst < 0 || task->test->pulls ||
      gpu_nvlink_design_between(self->machine, task->src, task->dst) ||
      !gpu_machine_has_access(self->machine, task->src, task->dst))
    return 0;
  return clean_rate(task, self->sweep);
}

/* What `src` can send and `dst` receive, as their best copies beyond their own switch show. */
static double best_distant_rate(const struct gpu_observer *self, int src, int dst) {
  double sent = 0, received = 0;
  for (size_t i = 0; i < self->plan->count; i++) {
    const struct gpu_task *task = &self->plan->tasks[i];
    if ((task->src != src && task->dst != dst) || !pcie_peer_rate(self, task) ||
        gpu_machine_share_switch(self->machine, task->src, task->dst))
      continue;
    if (task->src == src)
      sent = fmax(sent, pcie_peer_rate(self, task));
    else
      received = fmax(received, pcie_peer_rate(self, task));
  }
  return fmin(sent, received);
}

/* A link that used to be quicker is held against that. */
static bool has_fallen(const struct gpu_observer *self, const struct gpu_task *task) {
  const struct link *link = gpu_task_link(task, self->sweep);
  return link->reading.value < FALLEN_SHARE * recall_baseline(self->run->recall, link);
}

struct slow_pairs {
  int count;
  const struct gpu_task *worst;
  double rate, reference; /* the worst one's */
};

static void add_slow_pair(struct slow_pairs *pairs, const struct gpu_task *task, double rate,
                          double reference) {
  int count = pairs->count + 1;
  if (!pairs->worst || rate / reference < pairs->rate / pairs->reference)
    *pairs = (struct slow_pairs){.worst = task, .rate = rate, .reference = reference};
  pairs->count = count;
}

static void warn_of_pairs(const struct gpu_observer *self, const struct gauge *gauge, bool is_known,
                          const struct slow_pairs *pairs, const char *reference,
                          const char *advice) {
  struct observation *odd = sweep_observe(self->sweep, gauge, PCIE_PEERS, NULL);
  observation_set_state(odd, is_known || pairs->count, pairs->count);
  if (!pairs->count)
    return;
  observation_say(odd, "gpu%d to gpu%d copies %.1f GB/s, and %s %.1f (%d such links)",
                  pairs->worst->src, pairs->worst->dst, pairs->rate / 1e9, reference,
                  pairs->reference / 1e9, pairs->count);
  odd->advice = advice;
  TEXT_COPY(odd->signature, gauge->name);
}

static void observe_pcie_peers(const struct gpu_observer *self) {
  const struct gpu_machine *machine = self->machine;
  struct slow_pairs redirected = {0}, slow = {0};
  const struct sweep_options *options = self->run->options;
  bool is_whole = self->plan->count && (options->plugin || !options->narrows);
  for (size_t i = 0; i < self->plan->count; i++) {
    const struct gpu_task *task = &self->plan->tasks[i];
    double rate = pcie_peer_rate(self, task);
    is_whole &= !task->test->is_plain || clean_rate(task, self->sweep);
    if (!rate)
      continue;
    const struct gpu *src = &machine->gpus[task->src], *dst = &machine->gpus[task->dst];
    double host_rate = fmin(src->best_host_bytes_per_second, dst->best_host_bytes_per_second);
    double distant = gpu_machine_share_switch(machine, task->src, task->dst)
                         ? best_distant_rate(self, task->src, task->dst)
                         : 0;
    if (rate < ACS_SHARE_OF_DISTANT * distant)
      add_slow_pair(&redirected, task, rate, distant);
    else if (rate < SLOW_SHARE_OF_HOST_LINK * host_rate && !gpu_host_link_is_c2c(src) &&
             !has_fallen(self, task))
      add_slow_pair(&slow, task, rate, host_rate);
  }
  warn_of_pairs(
      self, &acs_gauge, is_whole, &redirected, "GPUs on other switches",
      "ACS probably sends copies within a switch through the CPU; see ACSCtl in lspci -vv");
  warn_of_pairs(
      self, &slow_access_gauge, is_whole, &slow, "their host links",
      "peer access is slower than a copy through the host would be; check the IOMMU and ACS");
}

static bool has_sibling_at(const struct sweep *sweep, const struct link *link, double rate) {
  for (const struct link *other = sweep->links; other < sweep->links + sweep->link_count; other++)
    if (other->reading.value >= rate && strcmp(other->class, link->class) == 0 &&
        strcmp(other->test, link->test) == 0)
      return true;
  return false;
}

/* Under its design, where neither that, a sibling nor its history can convict it. */
static bool is_low_but_too_short(const struct gpu_observer *self, const struct gpu_task *task) {
  const struct link *link = gpu_task_link(task, self->sweep);
  double rate = clean_rate(task, self->sweep);
  if (!rate || design_rates(task, self->machine).typical ||
      expect_find(&self->run->options->rules.expect, link))
    return false;
  struct gpu_rates design = gpu_route_find(self->machine, task->src, task->dst).rates;
  double least = fmax(design.least, design.odd);
  return rate < least && !has_sibling_at(self->sweep, link, least) && !has_fallen(self, task);
}

static void point_out_short_copies(const struct gpu_observer *self) {
  bool is_in_doubt = false;
  for (size_t i = 0; i < self->plan->count && !is_in_doubt; i++)
    is_in_doubt = is_low_but_too_short(self, &self->plan->tasks[i]);
  if (!is_in_doubt)
    return;
  struct error notice;
  error_format(&notice, "some links read under their design, but copies of this Size are too short "
                        "to tell whether they are slow; measure without Size");
  sweep_add_notice(self->sweep, &notice);
}

void gpu_observe_rates(const struct gpu_observer *self) {
  point_out_short_copies(self);
  observe_design_rates(self);
  if (self->machine->count > 1)
    observe_pcie_peers(self);
}

static void point_out_slot(const struct gpu_observer *self, const struct gpu *gpu) {
  const struct gpu_machine *machine = self->machine;
  struct gpu_pcie best = gpu->model->pcie, own = gpu->design_pcie;
  const char *whose = "its model";
  for (const struct gpu *peer = machine->gpus; peer < machine->gpus + machine->count; peer++) {
    if (gpu_is_like(gpu, peer) &&
        gpu_pcie_bytes_per_second(peer->design_pcie) > gpu_pcie_bytes_per_second(best)) {
      best = peer->design_pcie;
      whose = peer->name;
    }
  }
  bool is_slower = gpu_pcie_bytes_per_second(own) < gpu_pcie_bytes_per_second(best);
  if (gpu_host_link_is_c2c(gpu) || !own.width)
    return;
  struct observation *slot = gpu_observe_gpu(self->sweep, &slot_gauge, gpu);
  observation_set_state(slot, true, is_slower);
  observation_say(slot, "its slot is PCIe %d x%d, and %s has %d x%d", own.generation, own.width,
                  whose, best.generation, best.width);
}

static void point_out_unused_nvlinks(const struct gpu_observer *self, const struct gpu *gpu) {
  const struct gpu_machine *machine = self->machine;
  bool has_like = false;
  for (const struct gpu *peer = machine->gpus; peer < machine->gpus + machine->count; peer++)
    has_like |= peer != gpu && gpu_is_like(gpu, peer);
  if (!has_like || !gpu->status.nvlink_connectors)
    return;
  const char *cause = gpu->model->wiring == WIRING_OPTIONAL
                          ? "no bridge is fitted, or it does not work"
                          : "they are turned off, or their switches are not in this guest";
  struct observation *unused = gpu_observe_gpu(self->sweep, &unused_gauge, gpu);
  observation_set_state(unused, true, !gpu->design_nvlinks);
  observation_say(unused, "none of its NVLinks is up: %s", cause);
}

void gpu_observe_strictly(const struct gpu_observer *self) {
  const struct gpu_machine *machine = self->machine;
  const char *last_unknown = "";
  for (const struct gpu *gpu = machine->gpus; gpu < machine->gpus + machine->count; gpu++) {
    if (!gpu_is_available(gpu))
      continue;
    point_out_slot(self, gpu);
    point_out_unused_nvlinks(self, gpu);
    if (gpu->model->to_gpu_bytes_per_second || strcmp(last_unknown, gpu->status.model) == 0)
      continue;
    last_unknown = gpu->status.model;
    struct error notice;
    error_format(
        &notice,
        "the catalogue has no rates for %s, so it is held only against its wires and its siblings",
        last_unknown);
    sweep_add_notice(self->sweep, &notice);
  }
}
