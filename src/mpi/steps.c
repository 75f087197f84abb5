/* Works through a plan: which tasks run side by side, and what the rest are said to be. */
#include "plan.h"

#include "base/name_map.h"
#include "launch/hosts.h"

#include <string.h>

#define UNREACHABLE "no MPI message passes between the two hosts"

static int host_of(const struct plan *plan, int member) {
  return member == EVERY_MEMBER ? -1 : member / plan->fabric->ranks_per_host;
}

static bool ends_take_part(const struct plan *plan, const struct task *task, struct link *link) {
  const int ends[] = {host_of(plan, task->src), host_of(plan, task->dst)};
  const struct host *absent = NULL;
  for (int i = 0; i < 2; i++) {
    const struct host *host = ends[i] < 0 ? NULL : &plan->fabric->hosts[ends[i]];
    if (host && host->state != LINK_OK && (!absent || host->state == LINK_DOWN))
      absent = host;
  }
  /* A port that is down takes nothing from the links inside its host. */
  bool unaffected = absent && absent->port_at_fault && ends[0] == ends[1];
  if (absent)
    link_unmeasured(link, unaffected ? LINK_SKIPPED : absent->state, "%s %s", absent->label,
                    absent->reason);
  return !absent;
}

static bool all_can_meet(const struct plan *plan, struct link *link) {
  const struct fabric *fabric = plan->fabric;
  char host_set[sizeof link->hardware];
  plan_host_set(fabric, host_set);
  int ranks = 0;
  const struct host *absent = NULL;
  for (const struct host *host = fabric->hosts; host < fabric->hosts + fabric->host_count; host++) {
    ranks += host->state == LINK_OK ? fabric->ranks_per_host : 0;
    absent = absent || host->state == LINK_OK ? absent : host;
  }
  if (absent && (ranks < 2 || strcmp(host_set, link->hardware) != 0))
    link_unmeasured(link, LINK_SKIPPED, "%s %s", absent->label, absent->reason);
  else if (fabric->severed || fabric_has_cuts(fabric))
    link_unmeasured(link, LINK_SKIPPED, "some hosts cannot reach each other");
  else
    return true;
  return false;
}

bool plan_can_run(struct plan *plan, size_t index) {
  const struct task *task = &plan->tasks[index];
  struct link *link = &plan->sweep->links[index];
  if (!ends_take_part(plan, task, link) || task->is_summary)
    return false;
  if (!operation_is_for_pairs(task->operation))
    return all_can_meet(plan, link);
  int from = host_of(plan, task->src), to = host_of(plan, task->dst);
  if (from != to && (plan->fabric->severed || fabric_is_cut(plan->fabric, from, to)))
    link_unmeasured(link, LINK_DOWN, UNREACHABLE);
  else if (plan->fabric->severed)
    link_unmeasured(link, LINK_SKIPPED, "some hosts cannot reach each other");
  else
    return true;
  return false;
}

static bool runs_alone(const struct plan *plan, const struct task *task) {
  /* Ranks that time a latency spin, and a small fabric's hosts may be guests on few cores. */
  bool spins = task->operation == OP_LATENCY && !fabric_is_large(plan->fabric);
  return spins || task->failures || !operation_is_for_pairs(task->operation);
}

static bool shares_trunk(const struct plan *plan, const struct step *step) {
  json_t *used[2] = {json_object(), json_object()};
  bool shared = false;
  for (int i = 0; i < step->count && !shared; i++) {
    const struct task *task = &plan->tasks[step->tasks[i]];
    const char *leaves[] = {plan->fabric->hosts[host_of(plan, task->src)].leaf,
                            plan->fabric->hosts[host_of(plan, task->dst)].leaf};
    for (int end = 0; leaves[0] != leaves[1] && end < 2; end++) {
      shared |= name_map_get(used[end], leaves[end]) >= 0;
      name_map_put(used[end], leaves[end], 0);
    }
  }
  json_decref(used[0]);
  json_decref(used[1]);
  return shared;
}

static bool is_ready(struct plan *plan, size_t index) {
  struct task *task = &plan->tasks[index];
  task->pending = task->pending && plan_can_run(plan, index);
  return task->pending;
}

/* First fit, among the tasks of one test. They are listed round by round, so that fills rounds. */
bool plan_next_step(struct plan *plan, struct step *step) {
  while (plan->first_pending < plan->count && !is_ready(plan, plan->first_pending))
    plan->first_pending++;
  if (plan->first_pending == plan->count)
    return false;
  const struct link *links = plan->sweep->links;
  const size_t first = plan->first_pending;
  *step = (struct step){.tasks = {first}, .count = 1};
  if (runs_alone(plan, &plan->tasks[first]))
    return true;
  bool busy[MAX_HOSTS] = {false};
  step->count = 0;
  for (size_t i = first; i < plan->count && step->count < STEP_MAX_TASKS &&
                         strcmp(links[i].test, links[first].test) == 0;
       i++) {
    const struct task *task = &plan->tasks[i];
    if (!task->pending || task->is_summary || runs_alone(plan, task))
      continue;
    int from = host_of(plan, task->src), to = host_of(plan, task->dst);
    if (busy[from] || busy[to] || !is_ready(plan, i))
      continue;
    busy[from] = busy[to] = true;
    step->tasks[step->count++] = i;
  }
  step->shares_trunk = shares_trunk(plan, step);
  return true;
}

struct best {
  const struct link *link;
  bool is_firm;
};

static bool is_slower(const struct plan *plan, int host, int other) {
  const struct card *card = &plan->cards[host];
  return card->is_slower && card->bytes_per_second < plan->cards[other].bytes_per_second;
}

/* The best can convict the host if any of its readings could, for it is no lower than that one. */
static void consider(struct best *best, const struct link *link, bool has_slower_partner) {
  best->is_firm |= !link->reading.doubt && !link->crosses_trunk && !has_slower_partner;
  if (!best->link || link->reading.value > best->link->reading.value)
    best->link = link;
}

int plan_summarize(struct plan *plan, struct error *error) {
  struct best(*bests)[2] = calloc(plan->fabric->host_count, sizeof *bests);
  if (!bests)
    return error_no_memory(error);
  for (size_t i = 0; i < plan->count; i++) {
    const struct task *task = &plan->tasks[i];
    const struct link *link = &plan->sweep->links[i];
    int from = host_of(plan, task->src), to = host_of(plan, task->dst);
    if (task->operation == OP_BANDWIDTH && !task->is_summary && from != to && link->tried &&
        link->reading.outcome == LINK_OK) {
      consider(&bests[from][0], link, is_slower(plan, to, from));
      consider(&bests[to][1], link, is_slower(plan, from, to));
    }
  }
  for (size_t i = 0; i < plan->count; i++) {
    const struct task *task = &plan->tasks[i];
    struct link *link = &plan->sweep->links[i];
    if (!task->is_summary || !ends_take_part(plan, task, link))
      continue;
    bool inwards = task->src == EVERY_MEMBER;
    const struct best *best = &bests[host_of(plan, inwards ? task->dst : task->src)][inwards];
    if (!best->link) {
      link_unmeasured(link, LINK_SKIPPED, "none of the host's links was measured");
      continue;
    }
    link_measured(link, best->link->reading.value,
                  best->is_firm ? DOUBT_NONE : DOUBT_BESIDE_TRAFFIC);
    link->typical = best->link->typical;
    link->least = best->link->least;
  }
  free(bests);
  return 0;
}
