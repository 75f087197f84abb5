#include "rails.h"

#include "base/fields.h"
#include "base/text.h"
#include "mpi/port_variables.h"

#include <string.h>

/* For each host, the ports that have worked on it, each between blanks: " mlx5_0 mlx5_1 ". */
#define PORTS_KEY "ports"
/* The rails on which hosts have reached each other, in the same form. */
#define PROVEN_KEY "proven_rails"

/* These measure nothing on the other rails. */
#define TESTS_OF_HOME_RAIL                                                                         \
  (UINT64_C(1) << TEST_HALO | 1 << TEST_BARRIER | 1 << TEST_ALLREDUCE | 1 << TEST_NVSHMEM)

struct port_list {
  char text[MAX_RAILS * RAIL_SIZE + 2];
};

static const char *known_ports(const struct fabric *fabric, const json_t *notes, int host) {
  return field_text(json_object_get(notes, PORTS_KEY), fabric->hosts[host].label);
}

static bool lists(const char *list, const char *port) {
  char word[RAIL_SIZE + 2];
  snprintf(word, sizeof word, " %s ", port);
  return strstr(list, word);
}

static int compare_names(const void *a, const void *b) {
  return strverscmp(a, b);
}

/* The ports of all hosts that have several. */
static struct rail_names find_rails(const struct fabric *fabric, const json_t *notes) {
  struct rail_names all = {0};
  struct error unused;
  for (int host = 0; host < fabric->host_count; host++) {
    struct port_list list;
    TEXT_COPY(list.text, known_ports(fabric, notes, host));
    char *rest = list.text, *first = strtok_r(rest, " ", &rest);
    for (char *port; (port = strtok_r(NULL, " ", &rest));) {
      rail_names_add(&all, first, &unused);
      rail_names_add(&all, port, &unused);
    }
  }
  qsort(all.names, all.count, sizeof *all.names, compare_names);
  return all;
}

static bool user_has_chosen_ports(const struct mpi_options *options) {
  for (const struct port_variable *variable = port_variables; variable->name; variable++)
    if (port_variable_is_a_choice(variable) &&
        launch_options_variable(&options->launch, variable->name))
      return true;
  return false;
}

int rails_choose(struct fabric *fabric, const json_t *notes, int64_t turn, struct error *error) {
  struct rail_names rails = fabric->options->rails;
  if (!rails.count && !user_has_chosen_ports(mpi_options_of(fabric)))
    rails = find_rails(fabric, notes);
  if (fabric->host_count == 1)
    rails.count = 0;
  fabric->rail_count = rails.count ? rails.count : 1;
  int own = (int)(turn % fabric->rail_count), home = 0;
  while (home < own && !lists(field_text(notes, PROVEN_KEY), rails.names[home]))
    home++;
  if (!(mpi_options_of(fabric)->tests & ~TESTS_OF_HOME_RAIL))
    own = home;
  TEXT_COPY(fabric->home_rail, rails.count ? rails.names[home] : "");
  return fabric_set_rail(fabric, rails.count ? rails.names[own] : "", error);
}

static void add_port(struct port_list *list, const char *port) {
  if (port && *port && !lists(list->text, port))
    TEXT_APPEND(list->text, "", "%s%s ", *list->text ? "" : " ", port);
}

static void learn_ports(const struct fabric *fabric, json_t *notes, int host,
                        const struct rail_names *ports) {
  struct port_list list;
  TEXT_COPY(list.text, known_ports(fabric, notes, host));
  add_port(&list, fabric->rail);
  for (int i = 0; i < ports->count; i++)
    add_port(&list, ports->names[i]);
  if (!*list.text)
    return;
  if (!json_object_get(notes, PORTS_KEY))
    json_object_set_new(notes, PORTS_KEY, json_object());
  json_object_set_new(json_object_get(notes, PORTS_KEY), fabric->hosts[host].label,
                      json_string(list.text));
}

void rails_prove(const struct fabric *fabric, json_t *notes) {
  struct port_list list;
  TEXT_COPY(list.text, field_text(notes, PROVEN_KEY));
  add_port(&list, fabric->rail);
  if (*list.text)
    json_object_set_new(notes, PROVEN_KEY, json_string(list.text));
}

bool rails_any_proven(const json_t *notes) {
  return *field_text(notes, PROVEN_KEY);
}

bool rails_is_guess(const struct fabric *fabric, const json_t *notes) {
  return *fabric->rail && !fabric->options->rails.count &&
         !lists(field_text(notes, PROVEN_KEY), fabric->rail);
}

/* Whether a host that cannot use this sweep's rail has lost it, and did not just never have it. */
static bool has_lost_rail(const struct fabric *fabric, const json_t *notes, int host) {
  return lists(known_ports(fabric, notes, host), fabric->rail) ||
         (fabric->options->rails.count && !fabric->hosts[host].lacks_rail);
}

void rails_take_hello(struct fabric *fabric, json_t *notes, int index, const struct hello *hello) {
  struct host *host = &fabric->hosts[index];
  host->lacks_rail = *hello->port_missing;
  const char *refusal = host->lacks_rail ? hello->port_missing : hello->port_down;
  if (*refusal) {
    enum link_state state = has_lost_rail(fabric, notes, index) ? LINK_DOWN : LINK_SKIPPED;
    fabric_set_aside(fabric, index, state, "%s", refusal);
    host->port_at_fault = true;
  }
  if (host->state == LINK_OK)
    learn_ports(fabric, notes, index, &hello->ports);
}

int rails_settle(struct fabric *fabric, json_t *notes, const int *hosts, int count, int64_t turn,
                 struct error *error) {
  if (fabric->rail_is_final)
    return 0;
  if (!*fabric->rail)
    return rails_choose(fabric, notes, turn, error) < 0 ? -1 : *fabric->rail != '\0';
  for (int i = 0; i < count; i++)
    if (!fabric->hosts[hosts[i]].lacks_rail)
      return 0;
  if (fabric->options->rails.count)
    return error_set(error, "Rails: no host has a port %s", fabric->rail);
  /* The ports have new names. */
  json_object_del(notes, PROVEN_KEY);
  json_object_del(notes, PORTS_KEY);
  fabric_start_afresh(fabric);
  return rails_choose(fabric, notes, turn, error) < 0 ? -1 : 1;
}

int rails_confirm(struct fabric *fabric, const int *hosts, int count, struct error *error) {
  if (!*fabric->rail || fabric->rail_is_final)
    return 0;
  for (int i = 0; i < count; i++)
    if (!fabric->hosts[hosts[i]].port.is_bypassed)
      return 0;
  const char *bypass = fabric->hosts[hosts[0]].port.bypass;
  if (fabric->options->rails.count)
    return error_set(error, "Rails: MPI was told to use %s, and its data went through %s",
                     fabric->rail, *bypass ? bypass : "something else");
  fabric->rail_is_final = true;
  fabric->rail_count = 1;
  *fabric->home_rail = '\0';
  return fabric_set_rail(fabric, "", error);
}
