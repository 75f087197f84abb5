#include "launch/waiting.h"

#include <stdlib.h>

struct candidate {
  int host;
  int64_t since;
};

static const struct message_field waiting_fields[] = {
    {"since", &int64_field, MEMBER_OF(struct candidate, since)}, {0}};
static const struct fact_type waiting_type = {"waiting", sizeof(struct candidate), waiting_fields};

int64_t waiting_since(const struct fabric *fabric, const struct sweep *sweep, int host) {
  struct candidate waiting;
  bool waits = facts_get(&sweep->facts, &waiting_type, fabric->hosts[host].label, &waiting);
  return waits ? waiting.since : INT64_MAX;
}

static int compare_candidates(const void *left, const void *right) {
  const struct candidate *a = left, *b = right;
  if (a->since != b->since)
    return a->since < b->since ? -1 : 1;
  return a->host - b->host;
}

void waiting_keep_longest(struct fabric *fabric, struct sweep *sweep, int room,
                          const char *reason) {
  struct candidate *queue = calloc(fabric->host_count, sizeof *queue);
  if (!queue)
    return;
  int count = 0;
  for (int host = 0; host < fabric->host_count; host++)
    if (fabric->hosts[host].state == LINK_OK)
      queue[count++] = (struct candidate){host, waiting_since(fabric, sweep, host)};
  qsort(queue, count, sizeof *queue, compare_candidates);
  for (int place = room > 0 ? room : 0; place < count; place++)
    fabric_withhold(fabric, queue[place].host, "waits for a later sweep: %s", reason);
  free(queue);
}

void waiting_remember(const struct fabric *fabric, struct sweep *sweep) {
  for (int i = 0; i < fabric->host_count; i++) {
    const struct host *host = &fabric->hosts[i];
    /* A dead host has had its turn. */
    if (host->is_measured || host->state == LINK_DOWN)
      facts_forget(&sweep->facts, &waiting_type, host->label);
    else if (waiting_since(fabric, sweep, i) == INT64_MAX)
      facts_put(&sweep->facts, &waiting_type, host->label, &(struct candidate){i, sweep->sequence});
  }
}
