#include "version1.h"

#include "base/fields.h"
#include "base/text.h"

#include <string.h>

/* Healthy links reach 78 to 92% of their nominal rate, and one at half its width under 50%. */
#define TYPICAL_OF_NOMINAL 0.85
#define LEAST_OF_NOMINAL 0.60
/* Healthy PCIe paths that look alike have been seen to differ by 47%. */
#define PCIE_SIBLING_MARGIN 0.5
#define MAX_GROUPS 3

static bool is_device(const char *endpoint) {
  return strcmp(endpoint, ENDPOINT_HOST) != 0 && strcmp(endpoint, ENDPOINT_ALL) != 0;
}

static bool is_collective(const struct link *link) {
  return text_starts_with(link->class, "collective") ||
         (!is_device(link->src) && !is_device(link->dst));
}

static const char *medium_of(const struct link *link) {
  if (is_collective(link))
    return "collective";
  if (link_touches(link, ENDPOINT_HOST))
    return "host_link";
  if (text_starts_with(link->class, "summary"))
    return "summary";
  if (text_starts_with(link->class, "inside_host"))
    return "memory";
  if (text_starts_with(link->class, "nvlink"))
    return "nvlink";
  if (text_starts_with(link->class, "pcie") || text_starts_with(link->class, "staged"))
    return "pcie";
  return "network";
}

static bool cut_rank(char *endpoint) {
  char *last = strrchr(endpoint, ':');
  if (!last || last[1] != 'r' || !last[2] || last[2 + strspn(last + 2, "0123456789")])
    return false;
  *last = '\0';
  return true;
}

static void pass_endpoint(struct sweep *sweep, const char *endpoint, enum part_way way) {
  if (strcmp(endpoint, ENDPOINT_HOST) == 0)
    sweep_pass(sweep, endpoint, PART_GROUP, way);
  if (!is_device(endpoint))
    return;
  char name[ENDPOINT_SIZE];
  TEXT_COPY(name, endpoint);
  if (cut_rank(name) && *name)
    sweep_pass(sweep, endpoint, PART_RANK, way);
  char *colon = *name ? strchr(name + 1, ':') : NULL;
  if (colon) {
    sweep_pass(sweep, name, PART_PORT, way);
    *colon = '\0';
  }
  sweep_pass(sweep, *name ? name : endpoint, PART_DEVICE, way);
}

static void pass_paths(struct sweep *sweep, const struct link *link) {
  char from[ENDPOINT_SIZE], to[ENDPOINT_SIZE];
  TEXT_COPY(from, link->src);
  TEXT_COPY(to, link->dst);
  if (!cut_rank(from) || !cut_rank(to) || strcmp(from, to) == 0)
    return;
  enum part_way way = link->two_way ? WAY_AFFECTED : WAY_THROUGH;
  sweep_pass(sweep, part_link_name(from, to).text, PART_PATH, way);
  sweep_pass(sweep, part_pair_name(from, to).text, PART_PATHS, WAY_THROUGH);
}

static void pass_groups(struct sweep *sweep, const struct link *link, const json_t *via) {
  char groups[MAX_GROUPS][ENDPOINT_SIZE] = {""};
  for (size_t i = 0; i < MAX_GROUPS && json_string_length(json_array_get(via, i)); i++) {
    TEXT_COPY(groups[i], json_string_value(json_array_get(via, i)));
    if (*groups[i])
      sweep_pass(sweep, groups[i], PART_GROUP, WAY_THROUGH);
  }
  if (!link->crosses_trunk || !*groups[0] || !*groups[1])
    return;
  sweep_pass(sweep, groups[0], PART_GROUP, WAY_OUT);
  sweep_pass(sweep, groups[1], PART_GROUP, WAY_IN);
  sweep_pass(sweep, part_pair_name(groups[0], groups[1]).text, PART_TRUNK, WAY_THROUGH);
}

static void pass_parts(struct sweep *sweep, const struct link *link, const json_t *via) {
  if (!is_device(link->src) && !is_device(link->dst)) {
    sweep_pass(sweep, part_link_name(link->src, link->dst).text, PART_LINK, WAY_THROUGH);
    return;
  }
  enum part_way leaving = WAY_OUT, arriving = WAY_IN;
  if (strcmp(link->medium, "summary") == 0)
    leaving = arriving = WAY_AFFECTED;
  else if (link->two_way)
    leaving = arriving = WAY_THROUGH;
  pass_endpoint(sweep, link->src, leaving);
  pass_endpoint(sweep, link->dst, arriving);
  pass_paths(sweep, link);
  pass_groups(sweep, link, via);
  sweep_pass(sweep, PART_ALL_LINKS, PART_ALL, WAY_THROUGH);
}

void version1_read_design(struct sweep *sweep, const json_t *record) {
  struct link *link = &sweep->links[sweep->link_count - 1];
  const json_t *via = json_object_get(record, "via");
  TEXT_COPY(link->medium, medium_of(link));
  if (strcmp(link->test, "ring") == 0 && !link->is_latency)
    TEXT_COPY(link->method, "pairs");
  if (link_touches(link, ENDPOINT_HOST)) {
    const char *direction = strcmp(link->src, ENDPOINT_HOST) == 0 ? "host to GPU" : "GPU to host";
    TEXT_COPY(link->title, direction);
    if (strcmp(link->test, "write") != 0)
      TEXT_APPEND(link->title, " ", "%s", link->test);
    link->noise_in_spells = true;
  }
  link->own_parts = is_device(link->src) && is_device(link->dst);
  link->meets_all = is_collective(link);
  link->loose_siblings = strcmp(link->medium, "pcie") == 0;
  link->sibling_margin = link->loose_siblings ? PCIE_SIBLING_MARGIN : 0;
  link->may_cross_trunk = strcmp(link->medium, "network") == 0 && !json_array_size(via);
  double nominal = link->is_latency ? 0 : field_number(record, "nominal");
  if (nominal >= 1 && nominal <= 1e30) {
    link->typical = nominal * TYPICAL_OF_NOMINAL;
    link->least = nominal * LEAST_OF_NOMINAL;
  }
  pass_parts(sweep, link, via);
}
