/* A part whose best links are well under their design, though not so far as to prove a fault. */
#include "observations.h"

#include "base/name_map.h"
#include "base/text.h"

#include <string.h>

/* The part's links in one way. */
struct lane {
  const struct link *best; /* of those with a firm value */
  bool best_is_odd;
  bool lacks_a_value;
};

struct lanes {
  struct lane by_way[WAY_AFFECTED];
};

static bool is_shown_by_links(const struct observation *observation) {
  return observation->gauge && observation->gauge->is_shown_by_links;
}

static void add_link(struct lane *lane, const struct link *link, bool is_odd) {
  if (!link_has_firm_value(link)) {
    lane->lacks_a_value = true;
  } else if (!lane->best || link->reading.value / link->typical >
                                lane->best->reading.value / lane->best->typical) {
    lane->best = link;
    lane->best_is_odd = is_odd;
  }
}

static struct lanes find_lanes(const struct sweep *sweep, const struct assessment *assessments,
                               const struct observation *observation) {
  struct lanes lanes = {0};
  long part = name_map_get(sweep->parts_by_name, observation->part);
  for (size_t i = 0; i < sweep->link_count; i++) {
    const struct link *link = &sweep->links[i];
    if (!link->odd || link->retired || strcmp(link->medium, observation->medium) != 0)
      continue;
    for (size_t j = 0; j < link->passage_count; j++) {
      const struct passage *passage = &link_passages(sweep, link)[j];
      if (passage->part == part && passage->way != WAY_AFFECTED)
        add_link(&lanes.by_way[passage->way], link, assessments[i].is_odd);
    }
  }
  return lanes;
}

static void describe(struct observation *observation, const struct link *link) {
  TEXT_APPEND(
      observation->message, "; ", "%s %s is only %.0f%% of the %.1f that its design reaches",
      *link->title ? link->title : "the best link's", link_quantity(link, link->reading.value).text,
      100 * link->reading.value / link->typical, link->typical / 1e9);
  TEXT_COPY(observation->signature, "under its design");
}

static void assess(struct observation *observation, const struct lanes *lanes) {
  bool has_any = false, lacks_any = false, is_odd = false;
  for (const struct lane *lane = lanes->by_way; lane < lanes->by_way + WAY_AFFECTED; lane++) {
    has_any |= lane->best != NULL;
    lacks_any |= !lane->best && lane->lacks_a_value;
    is_odd |= lane->best_is_odd;
    if (lane->best && lane->best_is_odd)
      describe(observation, lane->best);
  }
  /* It takes every way to clear it. */
  observation_set_state(observation, is_odd || (has_any && !lacks_any), is_odd);
}

void observed_rates_assess(struct sweep *sweep, const struct assessment *assessments) {
  FOR_EACH_OBSERVATION (each, sweep) {
    if (!is_shown_by_links(each))
      continue;
    struct lanes lanes = find_lanes(sweep, assessments, each);
    assess(each, &lanes);
  }
}

bool observed_rates_would_warn(const struct sweep *sweep, const struct assessment *assessments,
                               size_t index) {
  const struct link *link = &sweep->links[index];
  if (!assessments[index].is_odd || !link_has_firm_value(link))
    return false;
  FOR_EACH_OBSERVATION (each, sweep) {
    if (is_shown_by_links(each) && strcmp(each->medium, link->medium) == 0 &&
        link_meets(sweep, link, each->part))
      return !observation_stands(each) && !*each->memory.accepted;
  }
  return false;
}
