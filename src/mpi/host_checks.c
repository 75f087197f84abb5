#include "host_checks.h"

#include "base/name_map.h"

#define CHECK_NAME "mpi"

/* That a part is well is said only where it is news, and once, to show that the check has run. */
static int add_check(struct sweep *sweep, const json_t *doubted, const char *part, bool is_down,
                     const char *reason, struct error *error) {
  if (!is_down && sweep->check_count && name_map_get(doubted, part) < 0)
    return 0;
  enum link_state state = is_down ? LINK_DOWN : LINK_OK;
  return sweep_add_check(sweep, part, CHECK_NAME, state, is_down ? reason : NULL, error) ? 0 : -1;
}

int fabric_add_checks(const struct fabric *self, struct sweep *sweep, const struct sweep *previous,
                      struct error *error) {
  json_t *doubted = json_object();
  for (size_t i = 0; i < previous->check_count; i++)
    if (verdict_is_in_doubt(&previous->checks[i].verdict) || *previous->checks[i].accepted)
      name_map_put(doubted, previous->checks[i].part, i);
  int status = 0;
  for (int i = 0; status == 0 && i < self->host_count; i++) {
    const struct host *host = &self->hosts[i];
    bool down = host->state == LINK_DOWN;
    bool port_down = down && host->port_at_fault && *self->rail;
    if (down || host->answered)
      status = add_check(sweep, doubted, host->label, down && !port_down, host->reason, error);
    if (status == 0 && *self->rail && (port_down || (host->answered && host->state == LINK_OK)))
      status =
          add_check(sweep, doubted, fabric_port_name(self, i).text, port_down, host->reason, error);
  }
  json_decref(doubted);
  return status;
}
