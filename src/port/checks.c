#include "checks.h"

#include "base/text.h"
#include "findings.h"
#include "memory.h"
#include "references.h"
#include "roles.h"

#include <string.h>

static struct check *add_check(struct sweep *sweep, const char *part, const char *name,
                               const struct finding *found, struct error *error) {
  struct check *check = sweep_add_check(sweep, part, name, found->state, found->message, error);
  if (!check)
    return NULL;
  check->is_warning = found->is_warning;
  TEXT_COPY(check->signature, found->signature);
  return check;
}

static const struct check *find_check(const struct sweep *sweep, const char *part,
                                      const char *name) {
  for (size_t i = 0; i < sweep->check_count; i++)
    if (strcmp(sweep->checks[i].part, part) == 0 && strcmp(sweep->checks[i].name, name) == 0)
      return &sweep->checks[i];
  return NULL;
}

/* So that what an operator accepted follows the card. Guests may give many cards one GUID. */
static void tie_to_card(struct check *check, const struct port_host *host,
                        const struct port *port) {
  FOR_EACH_PORT(other, host) {
    if (other != port && other->address.number == port->address.number &&
        strcmp(other->identity.guid, port->identity.guid) == 0)
      return;
  }
  if (*port->identity.guid)
    snprintf(check->hardware, sizeof check->hardware, "%s/%d", port->identity.guid,
             port->address.number);
}

/* One passed check says that a port is healthy. More would only lengthen every sweep, unless they
 * end a fault or an acceptance. */
static bool is_worth_adding(const struct run *run, const char *part, const char *name,
                            const struct finding *found) {
  if (found->state != LINK_OK || strcmp(name, "state") == 0)
    return true;
  const struct check *old = find_check(run->previous, part, name);
  return old && (verdict_is_in_doubt(&old->verdict) || *old->accepted);
}

/* A port's state is that of its worst fault, or else says whether it was read. */
static void note_state(struct port *port, const struct finding *found) {
  bool is_worse =
      port->state == LINK_OK || (port->state == LINK_UNKNOWN && found->state == LINK_DEGRADED);
  if (is_worse && !found->is_warning)
    port->state = found->state;
}

static int check_port(const struct port_host *host, struct port *port, struct run *run,
                      struct error *error) {
  port->state = LINK_OK;
  for (const struct port_check *kind = port_checks; kind->name; kind++) {
    struct finding found = kind->find(host, port);
    if (!found.applies || (kind->is_strict && !run->options->rules.strict))
      continue;
    note_state(port, &found);
    const char *part = kind->is_of_card ? port->address.device : port->name;
    bool is_anothers = kind->is_of_card && port_first_of_card(host, port) != port;
    if (is_anothers || !is_worth_adding(run, part, kind->name, &found))
      continue;
    struct check *check = add_check(run->sweep, part, kind->name, &found, error);
    if (!check)
      return -1;
    TEXT_COPY(check->medium, kind->is_of_card ? "pcie" : "network");
    tie_to_card(check, host, port);
  }
  return 0;
}

/* A port that is known to be down has its own fault, and is not missed a second time. */
static int check_count(const struct port_host *host, int wanted, struct sweep *sweep,
                       struct error *error) {
  int judged = 0;
  int up = 0;
  int unread = 0;
  char others[160] = "";
  FOR_EACH_PORT(port, host) {
    judged += port_is_judged(port);
    up += port_is_judged(port) && port->status.link == PORT_UP;
    unread += port->memory.role == ROLE_UNCABLED && port->status.link == PORT_UNKNOWN;
    if (!port_is_judged(port) && !port->is_ignored)
      TEXT_APPEND(others, ", ", "%s (%s)", port->name, port_role_names[port->memory.role]);
  }
  struct finding found = {.state = LINK_OK};
  if (judged < wanted)
    found.state = judged + unread >= wanted || host->is_booting ? LINK_UNKNOWN : LINK_DOWN;
  snprintf(found.signature, sizeof found.signature, "%d of %d", judged, wanted);
  snprintf(found.message, sizeof found.message,
           "%d of %d ports are up: check the cables, the cards and the configured count", up,
           wanted);
  if (*others)
    TEXT_APPEND(found.message, "; ", "not counted: %s", others);
  return add_check(sweep, "ports", "count", &found, error) ? 0 : -1;
}

static bool is_unreadable(const struct port_host *host, const char *part) {
  FOR_EACH_PORT(port, host) {
    if (strcmp(port->name, part) == 0 || strcmp(port->address.device, part) == 0)
      return port_is_judged(port) && !port->is_gone && port->status.link == PORT_UNKNOWN;
  }
  return false;
}

/* A failed check that no longer applies is over, unless its port cannot be read. */
static int close_old_checks(const struct port_host *host, struct run *run, struct error *error) {
  for (size_t i = 0; i < run->previous->check_count; i++) {
    const struct check *old = &run->previous->checks[i];
    if (!verdict_is_in_doubt(&old->verdict) || find_check(run->sweep, old->part, old->name))
      continue;
    struct finding found = {.state = is_unreadable(host, old->part) ? LINK_UNKNOWN : LINK_OK,
                            .is_warning = old->is_warning};
    if (!add_check(run->sweep, old->part, old->name, &found, error))
      return -1;
  }
  return 0;
}

int port_add_checks(struct port_host *host, int wanted_count, struct run *run,
                    struct error *error) {
  FOR_EACH_PORT(port, host) {
    if (check_port(host, port, run, error) < 0)
      return -1;
  }
  if (wanted_count && check_count(host, wanted_count, run->sweep, error) < 0)
    return -1;
  const char *reason = host->count ? "no RDMA port is in use" : "this host has no RDMA port";
  if (!run->sweep->check_count && probe_skip_all(run, reason, error) < 0)
    return -1;
  return close_old_checks(host, run, error);
}
