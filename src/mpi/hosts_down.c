#include "hosts_down.h"

static const struct gauge answer_gauge = {"mpi", .kind = OBSERVED_STATE};

/* Hosts are many. So one that is well is observed only if it was in doubt, or is the first: a sweep
 * with no observation would not show that any host had answered. */
static void observe(const struct run *run, const char *part, bool is_down, const char *reason) {
  bool was_read = json_object_get(run->sweep->gauges_read, answer_gauge.name);
  if (!is_down && was_read && !recall_is_open(run->recall, &answer_gauge, part))
    return;
  struct observation *answer = sweep_observe(run->sweep, &answer_gauge, part, NULL);
  answer->seen = is_down ? LINK_DOWN : LINK_OK;
  if (is_down)
    observation_say(answer, "%s", reason);
}

/* A part that took no turn is still one of the block's. */
static void keep(const struct run *run, const char *part) {
  if (recall_is_open(run->recall, &answer_gauge, part))
    sweep_observe(run->sweep, &answer_gauge, part, NULL);
}

void hosts_down_observe(const struct fabric *fabric, const struct run *run) {
  for (int i = 0; i < fabric->host_count; i++) {
    const struct host *host = &fabric->hosts[i];
    bool down = host->state == LINK_DOWN;
    bool port_down = down && host->port_at_fault && *fabric->rail;
    if (down || host->answered)
      observe(run, host->label, down && !port_down, host->reason);
    else
      keep(run, host->label);
    if (*fabric->rail && (port_down || (host->answered && host->state == LINK_OK)))
      observe(run, fabric_port_name(fabric, i).text, port_down, host->reason);
  }
}
