#include "past.h"

#include "base/text.h"
#include "observations.h"

#include <math.h>
#include <string.h>

const struct link *recall_next_low_link(const struct recall *self, size_t *place) {
  while (*place < self->previous->link_count) {
    const struct link *link = &self->previous->links[(*place)++];
    if (!link->retired && verdict_is_in_doubt(&link->history.verdict))
      return link;
  }
  return NULL;
}

double recall_baseline(struct recall *self, const struct link *link) {
  long found = past_find_link(self, link).own;
  return found < 0 ? 0 : self->previous->links[found].history.baseline;
}

/* The rate of that name, or else the time. */
static const struct link *find_named(struct recall *self, const char *src, const char *dst,
                                     const char *test) {
  struct link wanted = {0};
  TEXT_COPY(wanted.src, src);
  TEXT_COPY(wanted.dst, dst);
  TEXT_COPY(wanted.test, test);
  long found = past_find_link(self, &wanted).namesake;
  wanted.is_latency = true;
  if (found < 0)
    found = past_find_link(self, &wanted).namesake;
  return found < 0 ? NULL : &self->previous->links[found];
}

bool recall_has_worked(struct recall *self, const char *src, const char *dst, const char *test) {
  const struct link *link = find_named(self, src, dst, test);
  return link && link->history.value;
}

double recall_best(struct recall *self, const struct gauge *gauge, const char *hardware) {
  long found = past_find_observation(self, "", gauge->name, hardware).own;
  return found < 0 ? 0 : fmax(self->previous->observations[found].memory.best.value, 0);
}

bool recall_is_open(struct recall *self, const struct gauge *gauge, const char *part) {
  long found = past_find_observation(self, part, gauge->name, "").own;
  return found >= 0 && observation_is_open(&self->previous->observations[found]);
}

int recall_for_sketch(struct recall *self, struct sweep *sketch, struct error *error) {
  for (size_t i = 0; i < sketch->link_count; i++) {
    struct link *link = &sketch->links[i];
    long found = past_find_link(self, link).namesake;
    if (found >= 0 && strcmp(self->previous->links[found].class, link->class) == 0)
      link->history = self->previous->links[found].history;
  }
  FOR_EACH_OBSERVATION (each, sketch) {
    past_give_memory(self, each);
  }
  if (self->has_failed || sketch->is_overfull)
    return error_no_memory(error);
  return observed_levels_assess(sketch, error);
}

int recall_carry_link(struct recall *self, struct sweep *sweep, const char *src, const char *dst,
                      const char *test, struct error *error) {
  const struct link *earlier = find_named(self, src, dst, test);
  if (!earlier)
    return 0;
  struct link *link = sweep_copy_link(sweep, self->previous, earlier, error);
  if (!link)
    return -1;
  link->retired = false;
  return 1;
}

int recall_carry_links(const struct recall *self, struct sweep *sweep, link_chooser *wants,
                       const void *context, const char *reason, struct error *error) {
  for (size_t i = 0; i < self->previous->link_count; i++) {
    const struct link *earlier = &self->previous->links[i];
    if (earlier->retired || (wants && !wants(earlier, context)))
      continue;
    struct link *link = sweep_copy_link(sweep, self->previous, earlier, error);
    if (!link)
      return -1;
    if (reason)
      link_unmeasured(link, LINK_SKIPPED, "%s", reason);
  }
  return 0;
}
