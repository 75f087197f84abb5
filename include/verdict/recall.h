/* What a probe may ask the judge about earlier sweeps, in order to plan this one. */
#ifndef RECALL_H
#define RECALL_H

#include "model/sweep.h"

/* Set `previous`, and zero the rest. Its members are the judge's. */
struct recall {
  const struct sweep *previous;
  json_t *links_by_name, *links_by_hardware;
  json_t *observations_by_name, *observations_by_hardware;
  size_t links_indexed, observations_indexed;
  bool has_failed;
};

void recall_clear(struct recall *recall);

/* Steps through the links that are low, or were when last measured. Start with `*place` at 0.
 * NULL after the last. */
const struct link *recall_next_low_link(const struct recall *recall, size_t *place);

/* The baseline of a link that has been described; 0 if it has none. */
double recall_baseline(struct recall *recall, const struct link *link);

/* Whether that link has ever had a value. */
bool recall_has_worked(struct recall *recall, const char *src, const char *dst, const char *test);

/* The best level that this hardware has had; 0 if none is known. */
double recall_best(struct recall *recall, const struct gauge *gauge, const char *hardware);

/* Whether the part is in doubt or accepted under this gauge. If not, its being well is no news. */
bool recall_is_open(struct recall *recall, const struct gauge *gauge, const char *part);

/* A sketch is a sweep that is never judged or stored. This gives each of its links the history of
 * its namesake in the same class, for judge_low_links(), and each of its levels what is expected.
 */
int recall_for_sketch(struct recall *recall, struct sweep *sketch, struct error *error);

/* Adds a link that the block has had, with its design, for a sweep that cannot describe it. Returns
 * 1, or 0 if there is no such link. */
int recall_carry_link(struct recall *recall, struct sweep *sweep, const char *src, const char *dst,
                      const char *test, struct error *error);

/* Adds in that way all that `wants` accepts, or with NULL all, as skipped for `reason`. With a NULL
 * `reason` they keep their last readings. */
typedef bool link_chooser(const struct link *link, const void *context);
int recall_carry_links(const struct recall *recall, struct sweep *sweep, link_chooser *wants,
                       const void *context, const char *reason, struct error *error);

#endif
