#include "oddities.h"

#include "base/text.h"
#include "checks.h"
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
  bool counts = task->test->is_plain && link_was_measured(link) && !link->reading.beside_traffic;
  return counts ? link->reading.value : 0;
}

static struct gpu_rates design_rates(const struct gpu_task *task,
                                     const struct gpu_machine *machine) {
  struct gpu_route route = gpu_route_find(machine, task->src, task->dst);
  return gpu_route_rates(&route, task->bytes);
}

bool gpu_oddities_is_under_design(const struct gpu_task *task, const struct gpu_machine *machine,
                                  const struct run *run) {
  double rate = clean_rate(task, run->sweep);
  if (!rate || gpu_task_host_gpu(task) < 0 ||
      expect_find(&run->options->rules.expect, gpu_task_link(task, run->sweep)))
    return false;
  struct gpu_rates design = design_rates(task, machine);
  return rate < design.odd && rate >= design.least;
}

static void check_design_rate(struct gpu_checks *checks, int index) {
  const struct gpu *gpu = &checks->machine->gpus[index];
  char message[200] = "";
  int judged = 0;
  for (size_t i = 0; i < checks->plan->count; i++) {
    const struct gpu_task *task = &checks->plan->tasks[i];
    if (gpu_task_host_gpu(task) != index || !clean_rate(task, checks->sweep))
      continue;
    judged++;
    const struct link *link = gpu_task_link(task, checks->sweep);
    if (gpu_oddities_is_under_design(task, checks->machine, checks->run))
      TEXT_APPEND(message, "; ", "%s %s is only %.0f%% of the %.1f that its design reaches",
                  link->title, link_quantity(link, link->reading.value).text,
                  100 * link->reading.value / link->typical, link->typical / 1e9);
  }
  /* It takes both directions to clear it. */
  struct check *check =
      gpu_check_gpu(checks, gpu, GPU_CHECK_DESIGN_RATE,
                    gpu_check_state(*message || judged == 2, *message), "%s", message);
  gpu_check_as_warning(check, "under its design");
  TEXT_COPY(check->medium, gpu_host_link_medium(gpu));
}

/* What a pair pushes with peer access over PCIe, or 0. */
static double pcie_peer_rate(const struct gpu_checks *checks, const struct gpu_task *task) {
  if (task->src < 0 || task->dst < 0 || task->test->pulls ||
      gpu_nvlink_design_between(checks->machine, task->src, task->dst) ||
      !gpu_machine_has_access(checks->machine, task->src, task->dst))
    return 0;
  return clean_rate(task, checks->sweep);
}

/* What `src` can send and `dst` receive, as their best copies beyond their own switch show. */
static double best_distant_rate(const struct gpu_checks *checks, int src, int dst) {
  double sent = 0, received = 0;
  for (size_t i = 0; i < checks->plan->count; i++) {
    const struct gpu_task *task = &checks->plan->tasks[i];
    if ((task->src != src && task->dst != dst) || !pcie_peer_rate(checks, task) ||
        gpu_machine_share_switch(checks->machine, task->src, task->dst))
      continue;
    if (task->src == src)
      sent = fmax(sent, pcie_peer_rate(checks, task));
    else
      received = fmax(received, pcie_peer_rate(checks, task));
  }
  return fmin(sent, received);
}

/* A link that used to be quicker is the judge's matter. */
static bool has_fallen(const struct gpu_checks *checks, const struct gpu_task *task) {
  const struct link *link = gpu_task_link(task, checks->sweep);
  const struct sweep *previous = checks->run->previous;
  for (const struct link *old = previous->links; old < previous->links + previous->link_count;
       old++)
    if (strcmp(old->hardware, link->hardware) == 0 && strcmp(old->test, link->test) == 0)
      return link->reading.value < FALLEN_SHARE * old->history.baseline;
  return false;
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

static void warn_of_pairs(struct gpu_checks *checks, const char *name, bool is_known,
                          const struct slow_pairs *pairs, const char *reference,
                          const char *advice) {
  char message[STATUS_SIZE] = "";
  if (pairs->count)
    TEXT_APPEND(message, "", "gpu%d to gpu%d copies %.1f GB/s, and %s %.1f (%d such links): %s",
                pairs->worst->src, pairs->worst->dst, pairs->rate / 1e9, reference,
                pairs->reference / 1e9, pairs->count, advice);
  struct check *check =
      gpu_check_part(checks, PCIE_PEERS, name,
                     gpu_check_state(is_known || pairs->count, pairs->count), "%s", message);
  gpu_check_as_warning(check, name);
  TEXT_COPY(check->medium, "pcie");
}

static void check_pcie_peers(struct gpu_checks *checks) {
  const struct gpu_machine *machine = checks->machine;
  struct slow_pairs redirected = {0}, slow = {0};
  const struct sweep_options *options = checks->run->options;
  bool is_whole = checks->plan->count && (options->plugin || !options->narrows);
  for (size_t i = 0; i < checks->plan->count; i++) {
    const struct gpu_task *task = &checks->plan->tasks[i];
    double rate = pcie_peer_rate(checks, task);
    is_whole &= !task->test->is_plain || clean_rate(task, checks->sweep);
    if (!rate)
      continue;
    const struct gpu *src = &machine->gpus[task->src], *dst = &machine->gpus[task->dst];
    double host_rate = fmin(src->best_host_bytes_per_second, dst->best_host_bytes_per_second);
    double distant = gpu_machine_share_switch(machine, task->src, task->dst)
                         ? best_distant_rate(checks, task->src, task->dst)
                         : 0;
    if (rate < ACS_SHARE_OF_DISTANT * distant)
      add_slow_pair(&redirected, task, rate, distant);
    else if (rate < SLOW_SHARE_OF_HOST_LINK * host_rate && !gpu_host_link_is_c2c(src) &&
             !has_fallen(checks, task))
      add_slow_pair(&slow, task, rate, host_rate);
  }
  warn_of_pairs(
      checks, "acs", is_whole, &redirected, "GPUs on other switches",
      "ACS probably sends copies within a switch through the CPU; see ACSCtl in lspci -vv");
  warn_of_pairs(
      checks, "slow_peer_access", is_whole, &slow, "their host links",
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
static bool is_low_but_too_short(const struct gpu_checks *checks, const struct gpu_task *task) {
  const struct link *link = gpu_task_link(task, checks->sweep);
  double rate = clean_rate(task, checks->sweep);
  if (!rate || design_rates(task, checks->machine).typical ||
      expect_find(&checks->run->options->rules.expect, link))
    return false;
  struct gpu_rates design = gpu_route_find(checks->machine, task->src, task->dst).rates;
  double least = fmax(design.least, design.odd);
  return rate < least && !has_sibling_at(checks->sweep, link, least) && !has_fallen(checks, task);
}

static void point_out_short_copies(struct gpu_checks *checks) {
  bool is_in_doubt = false;
  for (size_t i = 0; i < checks->plan->count && !is_in_doubt; i++)
    is_in_doubt = is_low_but_too_short(checks, &checks->plan->tasks[i]);
  if (!is_in_doubt)
    return;
  struct error notice;
  error_format(&notice, "some links read under their design, but copies of this Size are too short "
                        "to tell whether they are slow; measure without Size");
  sweep_add_notice(checks->sweep, &notice);
}

void gpu_check_rates(struct gpu_checks *checks) {
  point_out_short_copies(checks);
  for (int i = 0; i < checks->machine->count; i++)
    check_design_rate(checks, i);
  if (checks->machine->count > 1)
    check_pcie_peers(checks);
}

static void point_out_slot(struct gpu_checks *checks, const struct gpu *gpu) {
  const struct gpu_machine *machine = checks->machine;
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
  if (!gpu_host_link_is_c2c(gpu) && own.width)
    gpu_check_gpu(checks, gpu, "slot", gpu_check_state(true, is_slower),
                  "its slot is PCIe %d x%d, and %s has %d x%d", own.generation, own.width, whose,
                  best.generation, best.width)
        ->is_warning = true;
}

static void point_out_unused_nvlinks(struct gpu_checks *checks, const struct gpu *gpu) {
  const struct gpu_machine *machine = checks->machine;
  bool has_like = false;
  for (const struct gpu *peer = machine->gpus; peer < machine->gpus + machine->count; peer++)
    has_like |= peer != gpu && gpu_is_like(gpu, peer);
  if (!has_like || !gpu->status.nvlink_connectors)
    return;
  const char *cause = gpu->model->wiring == WIRING_OPTIONAL
                          ? "no bridge is fitted, or it does not work"
                          : "they are turned off, or their switches are not in this guest";
  gpu_check_gpu(checks, gpu, "unused_nvlinks", gpu_check_state(true, !gpu->design_nvlinks),
                "none of its NVLinks is up: %s", cause)
      ->is_warning = true;
}

void gpu_check_strictly(struct gpu_checks *checks) {
  const struct gpu_machine *machine = checks->machine;
  const char *last_unknown = "";
  for (const struct gpu *gpu = machine->gpus; gpu < machine->gpus + machine->count; gpu++) {
    if (!gpu_is_available(gpu))
      continue;
    point_out_slot(checks, gpu);
    point_out_unused_nvlinks(checks, gpu);
    if (gpu->model->to_gpu_bytes_per_second || strcmp(last_unknown, gpu->status.model) == 0)
      continue;
    last_unknown = gpu->status.model;
    struct error notice;
    error_format(
        &notice,
        "the catalogue has no rates for %s, so it is held only against its wires and its siblings",
        last_unknown);
    sweep_add_notice(checks->sweep, &notice);
  }
}
