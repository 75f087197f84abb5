#include "past.h"

#include "base/name_map.h"
#include "base/text.h"

#include <string.h>

struct key {
  char text[PART_SIZE + 2 * TEST_SIZE];
};

static struct key name_key(const struct link *link) {
  struct key key;
  snprintf(key.text, sizeof key.text, "%s\n%s\n%s\n%d", link->src, link->dst, link->test,
           link->is_latency);
  return key;
}

/* With hardware as its owner, this lets history follow a device whose name has changed. */
static struct key owned_key(const char *owner, const char *name) {
  struct key key;
  snprintf(key.text, sizeof key.text, "%s\n%s", owner, name);
  return key;
}

static void put(struct recall *self, json_t **map, struct key key, size_t index) {
  if (!*map)
    *map = json_object();
  self->has_failed |= name_map_put(*map, key.text, index) < 0;
}

/* The store adds a large fabric's links only once the sweep has chosen its rail. */
static void index_new_links(struct recall *self) {
  for (; self->links_indexed < self->previous->link_count; self->links_indexed++) {
    const struct link *link = &self->previous->links[self->links_indexed];
    put(self, &self->links_by_name, name_key(link), self->links_indexed);
    if (*link->hardware && !link_touches(link, ENDPOINT_ALL))
      put(self, &self->links_by_hardware, owned_key(link->hardware, link->test),
          self->links_indexed);
  }
}

static void index_observations(struct recall *self) {
  for (size_t i = self->observations_indexed; i < self->previous->observation_count; i++) {
    const struct observation *each = &self->previous->observations[i];
    if (!each->is_retired)
      put(self, &self->observations_by_name, owned_key(each->part, each->name), i);
    if (*each->hardware)
      put(self, &self->observations_by_hardware, owned_key(each->hardware, each->name), i);
  }
  self->observations_indexed = self->previous->observation_count;
}

struct match past_find_link(struct recall *self, const struct link *link) {
  index_new_links(self);
  struct match match = {.namesake = name_map_get(self->links_by_name, name_key(link).text)};
  match.own = match.namesake;
  if (*link->hardware &&
      (match.namesake < 0 ||
       strcmp(self->previous->links[match.namesake].hardware, link->hardware) != 0))
    match.own = name_map_get(self->links_by_hardware, owned_key(link->hardware, link->test).text);
  return match;
}

struct match past_find_observation(struct recall *self, const char *part, const char *name,
                                   const char *hardware) {
  index_observations(self);
  struct match match = {.namesake =
                            name_map_get(self->observations_by_name, owned_key(part, name).text)};
  match.own = match.namesake;
  const char *its_hardware =
      match.namesake < 0 ? NULL : self->previous->observations[match.namesake].hardware;
  if (*hardware && (!its_hardware || (*its_hardware && strcmp(its_hardware, hardware) != 0)))
    match.own = name_map_get(self->observations_by_hardware, owned_key(hardware, name).text);
  return match;
}

struct match past_give_memory(struct recall *self, struct observation *observation) {
  struct match match =
      past_find_observation(self, observation->part, observation->name, observation->hardware);
  if (match.own < 0)
    return match;
  const struct observation *earlier = &self->previous->observations[match.own];
  if (!*observation->hardware)
    TEXT_COPY(observation->hardware, earlier->hardware);
  observation->earlier = earlier;
  observation->memory = earlier->memory;
  observation->was_open = observation_is_open(earlier);
  return match;
}

void recall_clear(struct recall *self) {
  json_decref(self->links_by_name);
  json_decref(self->links_by_hardware);
  json_decref(self->observations_by_name);
  json_decref(self->observations_by_hardware);
  *self = (struct recall){.previous = self->previous};
}
