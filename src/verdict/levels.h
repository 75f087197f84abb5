/* The level of each part that a low link meets. A link is as fast as its slowest part, so a part
 * is at least as good as the best links through it. */
#ifndef LEVELS_H
#define LEVELS_H

#include "references.h"

/* One link at one part. Those with the same part, kind and way make a lane, which has a level. */
struct entry {
  uint32_t link, part;
  uint32_t kind; /* stands for the link's medium and method */
  enum part_way way;
  uint32_t alibi; /* its bit among the link's alibis; 0 if it has none */
  float ratio, level;
  bool is_low;
  bool is_near;     /* the link is no lower than the level, give or take its margin */
  bool lane_is_low; /* most of the links at the level are low */
  bool lane_has_sunk;
  bool testifies; /* this link speaks against the part */
};

struct levels {
  struct entry *entries; /* link by link */
  size_t count;
  uint32_t *link_starts; /* for each link, and one more */
  uint32_t *by_part;     /* the entries' indices, lane by lane and the best link first */
  uint32_t *part_starts; /* in `by_part`, for each part and one more */
};

/* Takes the links for which `wanted` is set. `standing` has the parts that are blamed already.
 * Free the result with levels_clear(), on failure too. */
int levels_find(struct levels *levels, struct sweep *sweep, const struct assessment *assessments,
                const bool *wanted, const json_t *standing, struct error *error);
void levels_clear(struct levels *levels);

#endif
