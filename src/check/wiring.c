#include "wiring.h"

#include "base/fields.h"

#include <stdlib.h>
#include <string.h>

static int compare_names(const void *a, const void *b) {
  return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

const char **wiring_devices(const struct exam *exam, size_t *count) {
  const struct sweep *sweep = &exam->sweep;
  const char **names =
      calloc(sweep->part_count + json_array_size(sweep->records) + 1, sizeof *names);
  *count = 0;
  if (!names)
    return NULL;
  size_t found = 0;
  for (size_t i = 0; i < sweep->part_count; i++)
    if (sweep->parts[i].type == PART_DEVICE)
      names[found++] = sweep->parts[i].name;
  for (size_t i = 0; exam->probe->device && i < json_array_size(sweep->records); i++) {
    const json_t *record = json_array_get(sweep->records, i);
    if (strcmp(field_text(record, "kind"), exam->probe->device) == 0)
      names[found++] = field_text(record, "name");
  }
  qsort(names, found, sizeof *names, compare_names);
  for (size_t i = 0; i < found; i++)
    if (!*count || strcmp(names[*count - 1], names[i]) != 0)
      names[(*count)++] = names[i];
  return names;
}

static bool names_a_connection(const char *blame) {
  struct part_name ends[2];
  return part_ends(blame, ends);
}

/* A fault of the link between the host and a device is shown on the device. */
static bool is_on(const char *blame, const char *name) {
  if (strcmp(blame, name) == 0)
    return true;
  if (strcmp(name, ENDPOINT_HOST) == 0 && names_a_connection(blame))
    return false;
  return part_concerns(blame, name) &&
         (!names_a_connection(blame) || part_concerns(blame, ENDPOINT_HOST));
}

const struct fault *wiring_fault_on(const struct sweep *sweep, const char *name) {
  const struct fault *found = NULL;
  for (size_t i = 0; i < sweep->fault_count; i++)
    if (is_on(sweep->faults[i].blame, name) && (!found || found->is_warning))
      found = &sweep->faults[i];
  return found;
}

/* The device that holds this end of the link, or -1. */
static int end_of(const struct wiring *wiring, const struct sweep *sweep, const struct link *link,
                  const char *endpoint) {
  const struct passage *passages = link_passages(sweep, link);
  for (size_t i = 0; i < link->passage_count; i++) {
    const struct part *part = &sweep->parts[passages[i].part];
    if (part->type != PART_DEVICE || !part_concerns(endpoint, part->name))
      continue;
    for (int device = 0; device < wiring->device_count; device++)
      if (strcmp(wiring->devices[device], part->name) == 0)
        return device;
  }
  return -1;
}

static uint32_t bit_of(int device) {
  return device < 0 ? 0 : UINT32_C(1) << device;
}

static struct hub *find_hub(struct wiring *wiring, const char *name) {
  for (int i = 0; i < wiring->hub_count; i++)
    if (strcmp(wiring->hubs[i].name, name) == 0)
      return &wiring->hubs[i];
  return NULL;
}

/* NULL if there are no members, or no room. */
static struct hub *join(struct wiring *wiring, const char *name, uint32_t members) {
  struct hub *hub = find_hub(wiring, name);
  if (!members || (!hub && wiring->hub_count == WIRING_MAX_HUBS))
    return NULL;
  if (!hub) {
    hub = &wiring->hubs[wiring->hub_count++];
    *hub = (struct hub){.name = name, .is_host = strcmp(name, ENDPOINT_HOST) == 0};
  }
  hub->members |= members;
  return hub;
}

static void join_towards_host(struct wiring *wiring, const char *name, uint32_t members) {
  struct hub *hub = join(wiring, name, members);
  if (hub)
    hub->leads_to_host = true;
}

static bool is_hub(const struct sweep *sweep, const struct passage *passage) {
  enum part_type type = sweep->parts[passage->part].type;
  return (type == PART_GROUP || type == PART_TRUNK) && passage->way != WAY_AFFECTED;
}

/* A link between a device and the host shows exactly what lies above that device. */
static void add_host_link(struct wiring *wiring, const struct sweep *sweep,
                          const struct link *link) {
  uint32_t device = bit_of(end_of(wiring, sweep, link, link->src)) |
                    bit_of(end_of(wiring, sweep, link, link->dst));
  const struct passage *passages = link_passages(sweep, link);
  for (size_t i = 0; i < link->passage_count; i++)
    if (is_hub(sweep, &passages[i]))
      join_towards_host(wiring, sweep->parts[passages[i].part].name, device);
}

static void add_cable(struct wiring *wiring, int a, int b, const char *medium,
                      const struct fault *fault) {
  struct cable cable = {{a < b ? a : b, a < b ? b : a}, medium, fault};
  for (int i = 0; i < wiring->cable_count; i++)
    if (memcmp(wiring->cables[i].ends, cable.ends, sizeof cable.ends) == 0)
      return;
  if (wiring->cable_count < WIRING_MAX_CABLES)
    wiring->cables[wiring->cable_count++] = cable;
}

/* The fault of the link itself, or of its pair. */
static const struct fault *own_fault(const struct sweep *sweep, const struct link *link) {
  const char *blame = link->history.blamed;
  if (!verdict_is_bad(&link->history.verdict) || !names_a_connection(blame))
    return NULL;
  for (size_t i = 0; i < sweep->part_count; i++)
    if (sweep->parts[i].type == PART_TRUNK && strcmp(sweep->parts[i].name, blame) == 0)
      return NULL;
  return sweep_find_fault(sweep, blame);
}

/* A link between two leaves passes through both, and only its way out of one and into the other
 * tells which end has which. */
static bool has_a_direction(const struct sweep *sweep, const struct link *link, uint32_t part) {
  const struct passage *passages = link_passages(sweep, link);
  for (size_t i = 0; i < link->passage_count; i++)
    if (passages[i].part == part && (passages[i].way == WAY_OUT || passages[i].way == WAY_IN))
      return true;
  return false;
}

static void note_peers(struct hub *hub, const struct link *link, int from, int to) {
  if (!hub)
    return;
  hub->medium = link->medium;
  hub->peers[from] |= bit_of(to);
  hub->peers[to] |= bit_of(from);
}

/* A link that declares no hub gets one that bears the name of its medium. */
static void add_peer_link(struct wiring *wiring, const struct sweep *sweep,
                          const struct link *link) {
  int from = end_of(wiring, sweep, link, link->src);
  int to = end_of(wiring, sweep, link, link->dst);
  if (from < 0 || to < 0 || from == to)
    return;
  if (own_fault(sweep, link))
    add_cable(wiring, from, to, link->medium, own_fault(sweep, link));
  /* The one does not tell which end a hub belongs to, and the other's path is unseen. */
  if (link->two_way || link->loose_siblings)
    return;
  bool passes_one = false;
  const struct passage *passages = link_passages(sweep, link);
  for (const struct passage *passage = passages; passage < passages + link->passage_count;
       passage++) {
    if (!is_hub(sweep, passage))
      continue;
    passes_one = true;
    if (passage->way == WAY_THROUGH && has_a_direction(sweep, link, passage->part))
      continue;
    const char *name = sweep->parts[passage->part].name;
    const struct hub *known = find_hub(wiring, name);
    uint32_t members = passage->way == WAY_IN ? 0 : bit_of(from);
    members |= passage->way == WAY_OUT ? 0 : bit_of(to);
    if (!known || !known->leads_to_host)
      note_peers(join(wiring, name, members), link, from, to);
  }
  if (!passes_one)
    note_peers(join(wiring, link->medium, bit_of(from) | bit_of(to)), link, from, to);
}

/* Within a host every pair is measured, so what joins only some of its members is no switch. It
 * stands for bridges or a mesh of cables. */
static bool is_cabling(const struct wiring *wiring, const struct hub *hub) {
  for (int i = 0; i < wiring->device_count && !hub->leads_to_host; i++)
    if ((hub->members & bit_of(i)) && (hub->members & ~(hub->peers[i] | bit_of(i))))
      return true;
  return false;
}

static void turn_hubs_into_cables(struct wiring *wiring, const struct sweep *sweep) {
  int kept = 0;
  for (int i = 0; i < wiring->hub_count; i++) {
    const struct hub hub = wiring->hubs[i];
    if (!is_cabling(wiring, &hub) || wiring_fault_on(sweep, hub.name)) {
      wiring->hubs[kept++] = hub;
      continue;
    }
    for (int a = 0; a < wiring->device_count; a++)
      for (int b = a + 1; b < wiring->device_count; b++)
        if (hub.peers[a] & bit_of(b))
          add_cable(wiring, a, b, hub.medium, NULL);
  }
  wiring->hub_count = kept;
}

struct wiring wiring_find(const struct exam *exam, const char *const *devices, size_t count) {
  const struct sweep *sweep = &exam->sweep;
  struct wiring wiring = {.device_count = (int)count};
  memcpy(wiring.devices, devices, count * sizeof *devices);
  for (int i = 0; i < wiring.device_count && exam->probe->is_local; i++)
    join_towards_host(&wiring, ENDPOINT_HOST, bit_of(i));
  for (size_t i = 0; i < sweep->link_count; i++)
    if (link_touches(&sweep->links[i], ENDPOINT_HOST))
      add_host_link(&wiring, sweep, &sweep->links[i]);
  for (size_t i = 0; i < sweep->link_count; i++)
    add_peer_link(&wiring, sweep, &sweep->links[i]);
  if (exam->probe->is_local)
    turn_hubs_into_cables(&wiring, sweep);
  return wiring;
}
