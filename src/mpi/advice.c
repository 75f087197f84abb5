#include "advice.h"

#include "launch/hosts.h"
#include "model/part_names.h"

#include <stdlib.h>
#include <string.h>

static int host_of(const struct fabric *fabric, const char *endpoint) {
  return fabric_find_label(fabric, part_device(endpoint).text);
}

static void avoid(bool *avoided, int host) {
  if (host >= 0)
    avoided[host] = true;
}

static void avoid_part(const struct fabric *fabric, const struct sweep *sweep, const char *blame,
                       bool *avoided) {
  int host = host_of(fabric, blame);
  avoid(avoided, host);
  /* No choice of hosts gets round a fault that they all share. */
  if (host >= 0 || strcmp(blame, PART_ALL_LINKS) == 0 || part_is_rail(blame))
    return;
  /* A leaf: the hosts that have it between them. */
  for (const struct link *link = sweep->links; link < sweep->links + sweep->link_count; link++)
    if (!link->crosses_trunk && link_meets(sweep, link, blame))
      avoid(avoided, host_of(fabric, link->src));
}

/* Doing without one end is enough. */
static void avoid_link(const struct fabric *fabric, const struct part_name ends[2], bool *avoided) {
  int first = host_of(fabric, ends[0].text), second = host_of(fabric, ends[1].text);
  if (first < 0)
    avoid(avoided, second);
  else if (second < 0 || !avoided[second])
    avoid(avoided, first);
}

static void avoid_faults(const struct fabric *fabric, const struct sweep *sweep, bool of_links,
                         bool *avoided) {
  for (size_t i = 0; i < sweep->fault_count; i++) {
    const char *rest = sweep->faults[i].blame;
    struct part_name choice, ends[2];
    while (!sweep->faults[i].is_warning && part_next_choice(&rest, &choice)) {
      bool is_link = part_ends(choice.text, ends);
      if (is_link && of_links)
        avoid_link(fabric, ends, avoided);
      else if (!is_link && !of_links)
        avoid_part(fabric, sweep, choice.text, avoided);
    }
  }
}

int advice_add(const struct fabric *fabric, struct sweep *sweep, struct error *error) {
  bool *avoided = calloc(fabric->host_count, sizeof *avoided);
  if (!avoided)
    return error_no_memory(error);
  /* Links come last, since one of their ends may be avoided already. */
  avoid_faults(fabric, sweep, false, avoided);
  avoid_faults(fabric, sweep, true, avoided);
  json_t *names = json_array();
  for (int host = 0; host < fabric->host_count; host++)
    if (avoided[host])
      json_array_append_new(names, json_string(fabric->hosts[host].name));
  char *list = hosts_compress(names);
  if (list)
    sweep_add_record(sweep, json_pack("{ss ss}", "kind", "exclude", "hosts", list));
  int status = list ? 0 : error_no_memory(error);
  free(list);
  json_decref(names);
  free(avoided);
  return status;
}
