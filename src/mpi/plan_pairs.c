/* The links between two ranks: the hops of the ring, and all pairs or this sweep's share of them.
 */
#include "planner.h"

#include "base/name_map.h"
#include "base/schedule.h"
#include "link_design.h"

#include <stdio.h>
#include <string.h>

static struct link *add_pair(struct planner *self, enum operation operation, int src, int dst,
                             const char *test) {
  const struct fabric *fabric = self->fabric;
  bool remote = src / fabric->ranks_per_host != dst / fabric->ranks_per_host;
  struct task task = {.operation = operation, .src = src, .dst = dst};
  struct link *link = planner_add_task(self, task, fabric_member_name(fabric, src, remote).text,
                                       fabric_member_name(fabric, dst, remote).text, test);
  if (link)
    link_design_pair(self->plan, &task);
  return link;
}

/* The ring of all hosts, and hops that close it where hosts are left out. */
static int add_hops(struct planner *self, enum operation operation, const char *test) {
  int count = fabric_member_count(self->fabric), per_host = self->fabric->ranks_per_host;
  for (int member = 0; member < count; member++)
    if (!add_pair(self, operation, member, (member + 1) % count, test))
      return -1;
  for (int i = 0; self->available_count > 1 && i < self->available_count; i++) {
    int from = self->available[i], to = self->available[(i + 1) % self->available_count];
    if (to == (from + 1) % self->fabric->host_count)
      continue;
    struct link *link = add_pair(self, operation, (from + 1) * per_host - 1, to * per_host, test);
    if (!link)
      return -1;
    link->transient = fabric_is_large(self->fabric);
  }
  return 0;
}

int planner_add_hops(struct planner *self) {
  if (add_hops(self, OP_BANDWIDTH, "ring") < 0)
    return -1;
  return add_hops(self, OP_LATENCY, "ring_latency");
}

static bool is_suspect(const struct planner *self, int member) {
  int host = member / self->fabric->ranks_per_host;
  return json_object_size(self->suspects) &&
         name_map_get(self->suspects, fabric_port_name(self->fabric, host).text) >= 0;
}

static void find_suspects(struct planner *self) {
  size_t place = 0;
  for (const struct link *link; (link = recall_next_low_link(self->recall, &place));)
    if (strcmp(link->test, "pairs") == 0 && link_touches(link, ENDPOINT_ALL))
      name_map_put(self->suspects, strcmp(link->src, ENDPOINT_ALL) ? link->src : link->dst, 0);
}

static int add_directed_pair(struct planner *self, int src, int dst) {
  struct link *link = add_pair(self, OP_BANDWIDTH, src, dst, "pairs");
  if (link && fabric_is_large(self->fabric)) {
    link->transient = true;
    /* Otherwise a slow host would gather bad links with every sweep, all to be measured again. */
    link->rotates = !is_suspect(self, src) && !is_suspect(self, dst);
  }
  return link ? 0 : -1;
}

static int add_both_ways(struct planner *self, int a, int b) {
  return add_directed_pair(self, a, b) < 0 ? -1 : add_directed_pair(self, b, a);
}

/* A large fabric pairs only hosts that take part, so that each of them has a partner. */
static int add_pairs_between_hosts(struct planner *self) {
  bool large = fabric_is_large(self->fabric);
  int count = large ? self->available_count : self->fabric->host_count;
  int per_host = self->fabric->ranks_per_host, host_rounds = schedule_rounds(count);
  for (int place = 0, round; (round = planner_round(self, host_rounds * per_host, place)) >= 0;
       place++)
    for (int local = 0; local < per_host; local++)
      for (int a = 0; a < count; a++) {
        int b = schedule_partner(count, round % host_rounds, a);
        int other_local = (local + round / host_rounds) % per_host;
        if (a < b && add_both_ways(self, (large ? self->available[a] : a) * per_host + local,
                                   (large ? self->available[b] : b) * per_host + other_local) < 0)
          return -1;
      }
  return 0;
}

static int add_pairs_inside_hosts(struct planner *self) {
  int per_host = self->fabric->ranks_per_host;
  for (int place = 0, round; (round = planner_round(self, schedule_rounds(per_host), place)) >= 0;
       place++)
    for (int member = 0; member < fabric_member_count(self->fabric); member++) {
      int local = member % per_host, other = schedule_partner(per_host, round, local);
      if (local < other && add_both_ways(self, member, member - local + other) < 0)
        return -1;
    }
  return 0;
}

static int put_once(json_t *planned, int src, int dst) {
  char key[32];
  snprintf(key, sizeof key, "%d %d", src, dst);
  return name_map_get(planned, key) >= 0 ? -1 : name_map_put(planned, key, 0);
}

static bool is_open_case(const struct link *link) {
  return link->transient && link->rotates && strcmp(link->test, "pairs") == 0;
}

/* A pair that read low must not wait for its next turn to be confirmed or cleared. */
static int add_open_cases(struct planner *self, size_t first_pair) {
  const struct fabric *fabric = self->fabric;
  json_t *planned = json_object();
  int status = 0, room = 2 * ROTATING_ROUNDS * fabric_member_count(fabric);
  size_t place = 0;
  const struct link *link;
  while (status == 0 && room && (link = recall_next_low_link(self->recall, &place))) {
    int src = is_open_case(link) ? fabric_find_member(fabric, link->src) : -1;
    int dst = src >= 0 ? fabric_find_member(fabric, link->dst) : -1;
    if (dst < 0 || fabric->hosts[src / fabric->ranks_per_host].state != LINK_OK ||
        fabric->hosts[dst / fabric->ranks_per_host].state != LINK_OK)
      continue;
    for (; first_pair < self->plan->count; first_pair++)
      put_once(planned, self->plan->tasks[first_pair].src, self->plan->tasks[first_pair].dst);
    if (put_once(planned, src, dst) == 0 && room--)
      status = add_directed_pair(self, src, dst);
  }
  json_decref(planned);
  return status;
}

static int add_summaries(struct planner *self) {
  const struct fabric *fabric = self->fabric;
  for (int i = 0; i < 2 * fabric->host_count; i++) {
    struct endpoint port = fabric_port_name(fabric, i / 2);
    int member = i / 2 * fabric->ranks_per_host;
    bool outwards = i % 2 == 0;
    struct task task = {.src = outwards ? member : EVERY_MEMBER,
                        .dst = outwards ? EVERY_MEMBER : member,
                        .is_summary = true};
    struct link *link = planner_add_task(self, task, outwards ? port.text : ENDPOINT_ALL,
                                         outwards ? ENDPOINT_ALL : port.text, "pairs");
    if (!link)
      return -1;
    link_design_summary(self->plan, &task);
  }
  return 0;
}

static int add_pairs(struct planner *self) {
  size_t first = self->plan->count;
  if (add_pairs_between_hosts(self) < 0 || add_pairs_inside_hosts(self) < 0)
    return -1;
  if (!fabric_is_large(self->fabric))
    return 0;
  if (add_open_cases(self, first) < 0)
    return -1;
  return add_summaries(self);
}

int planner_add_pairs(struct planner *self) {
  self->suspects = json_object();
  find_suspects(self);
  int status = add_pairs(self);
  json_decref(self->suspects);
  self->suspects = NULL;
  return status;
}
