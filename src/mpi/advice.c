#include "advice.h"

#include "launch/fabric.h"
#include "launch/hosts.h"
#include "mpi/options.h"

#include <string.h>

static int host_of(const struct fabric *fabric, const char *endpoint) {
  char label[PART_SIZE];
  snprintf(label, sizeof label, "%.*s", (int)strcspn(endpoint, ":"), endpoint);
  return fabric_find_label(fabric, label);
}

/* The two hosts in "A_to_B" or the like; false for another name. */
static bool find_ends(const struct fabric *fabric, const char *blame, const char *joint,
                      int ends[2]) {
  const char *middle = strstr(blame, joint);
  if (!middle)
    return false;
  char first[PART_SIZE];
  snprintf(first, sizeof first, "%.*s", (int)(middle - blame), blame);
  ends[0] = host_of(fabric, first);
  ends[1] = host_of(fabric, middle + strlen(joint));
  return true;
}

static void avoid(bool *avoided, int host) {
  if (host >= 0)
    avoided[host] = true;
}

static bool is_link(const char *blame) {
  return strstr(blame, "_to_") || strstr(blame, "_and_");
}

static void avoid_part(const struct fabric *fabric, const struct sweep *sweep, const char *blame,
                       bool *avoided) {
  int ends[2];
  if (find_ends(fabric, blame, "_or_", ends)) {
    avoid(avoided, ends[0]);
    avoid(avoided, ends[1]);
    return;
  }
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
static void avoid_link(const struct fabric *fabric, const char *blame, bool *avoided) {
  int ends[2];
  if (!find_ends(fabric, blame, "_to_", ends) && !find_ends(fabric, blame, "_and_", ends))
    return;
  if (ends[0] < 0)
    avoid(avoided, ends[1]);
  else if (ends[1] < 0 || !avoided[ends[1]])
    avoid(avoided, ends[0]);
}

static int add_record(const struct fabric *fabric, struct sweep *sweep, struct error *error) {
  bool *avoided = calloc(fabric->host_count, sizeof *avoided);
  if (!avoided)
    return error_no_memory(error);
  const struct fault *end = sweep->faults + sweep->fault_count;
  for (const struct fault *fault = sweep->faults; fault < end; fault++)
    if (!fault->is_warning && !is_link(fault->blame))
      avoid_part(fabric, sweep, fault->blame, avoided);
  for (const struct fault *fault = sweep->faults; fault < end; fault++)
    if (!fault->is_warning && is_link(fault->blame))
      avoid_link(fabric, fault->blame, avoided);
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

int advice_add(struct run *run, struct error *error) {
  const struct mpi_options *options = (const struct mpi_options *)run->options;
  if (!options->launch.allocation_id)
    return 0;
  struct fabric *fabric = fabric_new(&options->launch, error);
  int status = fabric ? add_record(fabric, run->sweep, error) : -1;
  fabric_free(fabric);
  return status;
}
