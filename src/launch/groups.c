/* fabric->leaves has a table for each rail, and under "" one for all other rails. A table is an
 * array with the name of each host's leaf, or null. */
#include "launch/groups.h"

#include "base/name_map.h"
#include "base/text.h"
#include "launch/hosts.h"
#include "launch/topology.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define ANY_RAIL ""
/* For the hosts that Slurm's topology leaves out. */
#define UNLISTED_LEAF "unlisted"

struct reader {
  struct fabric *fabric;
  json_t *table;
  bool is_slurms; /* Slurm allows a node on several leaves; the first then counts */
};

static json_t *new_table(const struct fabric *fabric) {
  json_t *table = json_array();
  for (int host = 0; host < fabric->host_count; host++)
    json_array_append_new(table, json_null());
  return table;
}

/* A group may list more hosts than Hosts does, so that one table serves a whole site. */
static int add_hosts(const struct reader *self, const char *leaf, const char *list,
                     struct error *error) {
  json_t *names = json_array();
  int status = hosts_expand(list, names, error);
  for (size_t i = 0; status == 0 && i < json_array_size(names); i++) {
    int host = fabric_find(self->fabric, json_string_value(json_array_get(names, i)));
    if (host < 0)
      continue;
    const char *label = self->fabric->hosts[host].label;
    const char *earlier = json_string_value(json_array_get(self->table, host));
    if (!earlier)
      json_array_set_new(self->table, host, json_string(leaf));
    else if (strcmp(earlier, leaf) != 0 && !self->is_slurms)
      status = error_set(error, "%s is in both %s and %s", label, earlier, leaf);
  }
  json_decref(names);
  return status;
}

/* Slurm's names for switches are not the user's to change, so any is made to fit. */
static int add_slurm_leaf(const char *name, const char *list, void *context, struct error *error) {
  const struct reader *self = context;
  char plain[256], label[ENDPOINT_SIZE];
  TEXT_COPY(plain, name);
  for (char *letter = plain; *letter; letter++)
    if (!isalnum((unsigned char)*letter) && *letter != '_')
      *letter = '-';
  struct error unused;
  if (hosts_label(plain, label, &unused) < 0 || name_map_get(self->fabric->by_label, label) >= 0)
    snprintf(label, sizeof label, "leaf-%08x", (unsigned)text_digest(0, name, strlen(name)));
  return add_hosts(self, label, list, error);
}

static int add_file(struct reader *self, const char *path, struct error *error) {
  char *text = topology_read_file(path, error);
  self->is_slurms = true;
  int count = text ? topology_each_leaf(text, add_slurm_leaf, self, error) : -1;
  free(text);
  if (count == 0)
    error_format(error, "has no line with SwitchName or BlockName, and Nodes");
  return count > 0 ? 0 : error_prefix(error, "%.200s", path);
}

/* A group without a name is called by its place. */
static int name_leaf(const struct fabric *fabric, const char *text, int place,
                     char label[ENDPOINT_SIZE], struct error *error) {
  char name[256];
  int length = (int)strcspn(text, "=");
  while (length && strchr(BLANKS, text[length - 1]))
    length--;
  if (strchr(text, '='))
    snprintf(name, sizeof name, "%.*s", length, text);
  else
    snprintf(name, sizeof name, "leaf%d", place + 1);
  json_t *names = json_array();
  int status = hosts_expand(name, names, error) < 0 ? -1 : hosts_label(name, label, error);
  json_decref(names);
  if (status == 0 && (strpbrk(name, ",[" BLANKS) || name_map_get(fabric->by_label, label) >= 0))
    return error_set(error, "the leaf \"%s\" needs a name of one word, which no host has", name);
  return status;
}

/* Takes "RAIL:" off the front. A rail may have a colon of its own, as in mlx5_0:2. */
static int take_rail(const char **text, struct rail_names *rail, struct error *error) {
  *text += strspn(*text, BLANKS);
  const char *colon = memrchr(*text, ':', strcspn(*text, "=/"));
  if (!colon)
    return 0;
  char port[64];
  snprintf(port, sizeof port, "%.*s", (int)(colon - *text), *text);
  *text = colon + 1 + strspn(colon + 1, BLANKS);
  return rail_names_add(rail, port, error);
}

static bool is_file_name(const char *text) {
  const char *dot = strrchr(text, '.');
  return strchr(text, '/') || (dot && strcmp(dot, ".conf") == 0);
}

static int add_group(struct fabric *fabric, const char *text, int place, struct error *error) {
  struct rail_names rail = {.names = {ANY_RAIL}};
  if (take_rail(&text, &rail, error) < 0)
    return -1;
  if (!json_object_get(fabric->leaves, rail.names[0]))
    json_object_set_new(fabric->leaves, rail.names[0], new_table(fabric));
  struct reader reader = {fabric, json_object_get(fabric->leaves, rail.names[0]), false};
  if (is_file_name(text))
    return add_file(&reader, text, error);
  char leaf[ENDPOINT_SIZE];
  if (name_leaf(fabric, text, place, leaf, error) < 0)
    return -1;
  const char *equals = strchr(text, '=');
  return add_hosts(&reader, leaf, equals ? equals + 1 : text, error);
}

int groups_read(struct fabric *fabric, struct error *error) {
  const struct option_texts *groups = &fabric->options->groups;
  for (int i = 0; i < groups->count; i++)
    if (add_group(fabric, groups->items[i], i, error) < 0)
      return -1;
  const char *rail;
  json_t *table;
  json_object_foreach (fabric->leaves, rail, table)
    for (int host = 0; host < fabric->host_count; host++)
      if (json_is_null(json_array_get(table, host)))
        return error_set(error, "%s is in no group%s%s", fabric->hosts[host].label,
                         *rail ? " of " : "", rail);
  return 0;
}

int groups_adopt_topology(struct fabric *fabric, const char *text, struct error *error) {
  struct reader reader = {fabric, new_table(fabric), true};
  int count = topology_each_leaf(text, add_slurm_leaf, &reader, error);
  for (int host = 0; count > 1 && host < fabric->host_count; host++)
    if (json_is_null(json_array_get(reader.table, host)))
      json_array_set_new(reader.table, host, json_string(UNLISTED_LEAF));
  if (count > 1)
    json_object_set(fabric->leaves, ANY_RAIL, reader.table);
  json_decref(reader.table);
  groups_apply(fabric);
  return count < 0 ? -1 : 0;
}

void groups_apply(struct fabric *fabric) {
  const json_t *table = json_object_get(fabric->leaves, fabric->rail);
  if (!table)
    table = json_object_get(fabric->leaves, ANY_RAIL);
  /* Hosts of one leaf get the same pointer, so that leaves can be compared by it. */
  json_t *firsts = json_object();
  for (struct host *host = fabric->hosts; host < fabric->hosts + fabric->host_count; host++) {
    json_t *leaf = json_array_get(table, host - fabric->hosts);
    const char *name = json_string_value(leaf);
    if (name && !json_object_get(firsts, name))
      json_object_set(firsts, name, leaf);
    host->leaf = name ? json_string_value(json_object_get(firsts, name)) : NULL;
  }
  json_decref(firsts);
}
