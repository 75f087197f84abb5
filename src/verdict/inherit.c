/* Carries history from one sweep to the next. */
#include "model/sweep.h"

#include "base/name_map.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define RETIRED_KEPT_SECONDS (90 * 86400.0)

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

struct inheritance {
  struct sweep *sweep;
  const struct sweep *previous;
  json_t *links_by_name, *links_by_hardware;   /* the previous sweep's */
  json_t *checks_by_name, *checks_by_hardware; /* likewise */
  json_t *checks_run;                          /* the names of this sweep's */
  size_t planned_parts;                        /* how many of this sweep's parts its probe gave */
  bool *link_replaced, *check_replaced;
};

static bool is_planned(const struct inheritance *self, const char *part) {
  long found = name_map_get(self->sweep->parts_by_name, part);
  return found >= 0 && (size_t)found < self->planned_parts;
}

static int make_indices(struct inheritance *self) {
  int failed = 0;
  for (size_t i = 0; i < self->previous->link_count; i++) {
    const struct link *link = &self->previous->links[i];
    failed |= name_map_put(self->links_by_name, name_key(link).text, i);
    if (*link->hardware && !link_touches(link, ENDPOINT_ALL))
      failed |=
          name_map_put(self->links_by_hardware, owned_key(link->hardware, link->test).text, i);
  }
  for (size_t i = 0; i < self->previous->check_count; i++) {
    const struct check *check = &self->previous->checks[i];
    failed |= name_map_put(self->checks_by_name, owned_key(check->part, check->name).text, i);
    if (*check->hardware)
      failed |=
          name_map_put(self->checks_by_hardware, owned_key(check->hardware, check->name).text, i);
  }
  for (size_t i = 0; i < self->sweep->check_count; i++)
    failed |= name_map_put(self->checks_run, self->sweep->checks[i].name, i);
  return failed;
}

static void inherit_link(struct inheritance *self, struct link *link) {
  const struct link *earlier = self->previous->links;
  long namesake = name_map_get(self->links_by_name, name_key(link).text);
  if (namesake >= 0)
    self->link_replaced[namesake] = true;
  /* A lost device cannot tell what it is; it is still the one that was there. */
  if (namesake >= 0 && !*link->hardware)
    TEXT_COPY(link->hardware, earlier[namesake].hardware);
  long found = namesake;
  if (namesake < 0 || strcmp(earlier[namesake].hardware, link->hardware) != 0)
    found = name_map_get(self->links_by_hardware, owned_key(link->hardware, link->test).text);
  if (found >= 0) {
    self->link_replaced[found] = true;
    link->history = earlier[found].history;
    if (!link->tried)
      link->reading = earlier[found].reading;
  }
  /* The part that was blamed may now be the name of another. */
  if (found != namesake)
    *link->history.blamed = '\0';
  link->history.planned_wall_seconds = self->sweep->wall_seconds;
}

/* Whether a device that an earlier link met has left the block. */
static bool has_lost_a_device(const struct inheritance *self, const struct link *earlier) {
  for (size_t i = 0; i < earlier->passage_count; i++) {
    const struct part *part =
        &self->previous->parts[link_passages(self->previous, earlier)[i].part];
    if (part->type == PART_DEVICE && !is_planned(self, part->name))
      return true;
  }
  return false;
}

static int keep_link(struct inheritance *self, const struct link *earlier, struct error *error) {
  const struct history *history = &earlier->history;
  bool comes_again = earlier->rotates || history->accepted || self->sweep->is_partial;
  if (earlier->transient && !(link_is_remarkable(earlier) && comes_again))
    return 0;
  if (self->sweep->wall_seconds - history->planned_wall_seconds > RETIRED_KEPT_SECONDS)
    return 0;
  struct link *link = sweep_copy_link(self->sweep, self->previous, earlier, error);
  if (!link)
    return -1;
  if (!self->sweep->is_partial && (!link->rotates || has_lost_a_device(self, earlier)))
    link->retired = true;
  return 0;
}

static void inherit_check(struct inheritance *self, struct check *check) {
  const struct check *earlier = self->previous->checks;
  long found = name_map_get(self->checks_by_name, owned_key(check->part, check->name).text);
  if (found >= 0)
    self->check_replaced[found] = true;
  if (found >= 0 && !*check->hardware)
    TEXT_COPY(check->hardware, earlier[found].hardware);
  if (found < 0 ||
      (*earlier[found].hardware && strcmp(earlier[found].hardware, check->hardware) != 0))
    found = name_map_get(self->checks_by_hardware, owned_key(check->hardware, check->name).text);
  if (found < 0)
    return;
  earlier += found;
  self->check_replaced[found] = true;
  check->verdict = earlier->verdict;
  if (check->seen != LINK_OK)
    TEXT_COPY(check->accepted, earlier->accepted);
  if (check->seen == LINK_OK || check->seen == LINK_UNKNOWN) {
    TEXT_COPY(check->message, earlier->message);
    TEXT_COPY(check->signature, earlier->signature);
    if (verdict_is_bad(&earlier->verdict))
      check->is_warning = earlier->is_warning;
  }
}

static int keep_check(struct inheritance *self, const struct check *earlier, struct error *error) {
  if (!verdict_is_in_doubt(&earlier->verdict) && !*earlier->accepted)
    return 0;
  struct check *check =
      sweep_add_check(self->sweep, earlier->part, earlier->name, LINK_UNKNOWN, NULL, error);
  if (!check)
    return -1;
  *check = *earlier;
  bool was_run = name_map_get(self->checks_run, check->name) >= 0 && !self->sweep->is_partial;
  check->seen = was_run && !is_planned(self, check->part) ? LINK_OK : LINK_UNKNOWN;
  return 0;
}

static int inherit(struct inheritance *self, struct error *error) {
  const struct sweep *previous = self->previous;
  if (!self->link_replaced || !self->check_replaced || make_indices(self))
    return error_no_memory(error);
  for (size_t i = 0; i < self->sweep->link_count; i++)
    inherit_link(self, &self->sweep->links[i]);
  for (size_t i = 0; i < self->sweep->check_count; i++)
    inherit_check(self, &self->sweep->checks[i]);
  for (size_t i = 0; i < previous->link_count; i++)
    if (!self->link_replaced[i] && keep_link(self, &previous->links[i], error) < 0)
      return -1;
  for (size_t i = 0; i < previous->check_count; i++)
    if (!self->check_replaced[i] && keep_check(self, &previous->checks[i], error) < 0)
      return -1;
  if (self->sweep->lacks_parts)
    return error_set(error, "the links have too many parts, or one with too long a name");
  self->sweep->stray_share = previous->stray_share;
  return 0;
}

int sweep_inherit(struct sweep *sweep, const struct sweep *previous, struct error *error) {
  struct inheritance self = {.sweep = sweep,
                             .previous = previous,
                             .links_by_name = json_object(),
                             .links_by_hardware = json_object(),
                             .checks_by_name = json_object(),
                             .checks_by_hardware = json_object(),
                             .checks_run = json_object(),
                             .planned_parts = sweep->part_count,
                             .link_replaced = calloc(previous->link_count + 1, sizeof(bool)),
                             .check_replaced = calloc(previous->check_count + 1, sizeof(bool))};
  int status = inherit(&self, error);
  json_decref(self.links_by_name);
  json_decref(self.links_by_hardware);
  json_decref(self.checks_by_name);
  json_decref(self.checks_by_hardware);
  json_decref(self.checks_run);
  free(self.link_replaced);
  free(self.check_replaced);
  return status;
}
