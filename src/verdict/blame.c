/* Goes from the widest part to the narrowest, and blames each that low links speak against. */
#include "blame.h"

#include "base/name_map.h"
#include "base/text.h"
#include "hidden_trunk.h"
#include "levels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct candidate {
  uint32_t part;
  enum part_type type;
  bool by_status;
  size_t claim; /* how many readings speak against it */
};

/* How many of the links that speak against one part another part accounts for. */
struct tally {
  size_t hearing, last_link, count;
  bool has_claim;
};

struct search {
  struct sweep *sweep;
  const json_t *standing;
  struct assessment *assessments;
  struct levels levels;
  bool *settled; /* for each link: a part accounts for it */
  float
      *losses; /* for each link: what the blamed parts on it would cost if their faults added up */
  size_t *link_hearings; /* for each link: the last hearing that counted it */
  struct tally *tallies;
  size_t hearing;
};

static size_t entry_count(const struct search *self, uint32_t part) {
  return self->levels.part_starts[part + 1] - self->levels.part_starts[part];
}

static const struct entry *entry_at(const struct search *self, uint32_t part, size_t index) {
  return &self->levels.entries[self->levels.by_part[self->levels.part_starts[part] + index]];
}

/* A part accounts for a link that it merely affects only if it is at least as ill, and if the
 * link was not a fault of its own before. */
static bool accounts_for(const struct search *self, const struct entry *entry,
                         enum link_state state) {
  const struct link *link = &self->sweep->links[entry->link];
  if (entry->way != WAY_AFFECTED)
    return entry->is_low && entry->lane_is_low && entry->is_near;
  const char *blamed = link->history.blamed;
  bool is_anothers = !link->own_parts && json_object_get(self->standing, blamed) &&
                     strcmp(blamed, self->sweep->parts[entry->part].name) != 0;
  return entry->is_low && link_severity(link) <= state && !is_anothers;
}

/* Counts the unsettled links against `part`, and returns 0 if this sweep has measured none. */
static size_t hear_part(struct search *self, uint32_t part, enum link_state *state) {
  size_t claim = 0;
  bool is_seen = false;
  self->hearing++;
  for (size_t i = 0; i < entry_count(self, part); i++) {
    const struct entry *entry = entry_at(self, part, i);
    const struct link *link = &self->sweep->links[entry->link];
    if (!entry->testifies || self->settled[entry->link] ||
        self->link_hearings[entry->link] == self->hearing)
      continue;
    self->link_hearings[entry->link] = self->hearing;
    claim++;
    is_seen |= link_has_counted(link);
    *state = link_severity(link) > *state ? link_severity(link) : *state;
    for (size_t e = self->levels.link_starts[entry->link];
         e < self->levels.link_starts[entry->link + 1]; e++) {
      const struct entry *other = &self->levels.entries[e];
      struct tally *tally = &self->tallies[other->part];
      if (!other->testifies && !(other->way == WAY_AFFECTED && tally->has_claim &&
                                 accounts_for(self, other, LINK_CORRUPT)))
        continue;
      if (tally->hearing != self->hearing)
        *tally = (struct tally){self->hearing, SIZE_MAX, 0, tally->has_claim};
      tally->count += tally->last_link != entry->link;
      tally->last_link = entry->link;
    }
  }
  return is_seen ? claim : 0;
}

static bool is_narrower(const struct search *self, uint32_t a, uint32_t b) {
  enum part_type type = self->sweep->parts[a].type, other = self->sweep->parts[b].type;
  if (type != other)
    return type < other;
  return type == PART_GROUP && entry_count(self, a) < entry_count(self, b);
}

/* After hear_part(): false if a narrower part accounts for all the same links. Others of its own
 * width that do are joined to its name. */
static bool name_part(struct search *self, uint32_t part, size_t claim, char name[PART_SIZE]) {
  const struct part *parts = self->sweep->parts;
  size_t index = 0;
  while (self->link_hearings[entry_at(self, part, index)->link] != self->hearing)
    index++;
  uint32_t link = entry_at(self, part, index)->link;
  snprintf(name, PART_SIZE, "%s", parts[part].name);
  for (size_t e = self->levels.link_starts[link]; e < self->levels.link_starts[link + 1]; e++) {
    uint32_t other = self->levels.entries[e].part;
    struct tally *tally = &self->tallies[other];
    if (other == part || tally->hearing != self->hearing || tally->count < claim)
      continue;
    tally->count = 0;
    if (is_narrower(self, other, part))
      return false;
    if (!is_narrower(self, part, other) &&
        strlen(name) + strlen(parts[other].name) + sizeof PART_TIE <= PART_SIZE)
      text_append(name, PART_SIZE, PART_TIE, "%s", parts[other].name);
  }
  return true;
}

static void give(struct search *self, const struct entry *entry, const char *name) {
  if (!self->settled[entry->link])
    TEXT_COPY(self->sweep->links[entry->link].history.blamed, name);
  self->settled[entry->link] = true;
}

/* What is left of a link's rate if the faults of its blamed parts, and this one's, add up. */
static float add_loss(struct search *self, const struct entry *entry) {
  float left = (1 - self->losses[entry->link]) * entry->level;
  self->losses[entry->link] = 1 - left;
  return left;
}

/* A link that is lower than the part may be just what that and another blamed one make of it. */
static void take_link(struct search *self, const struct entry *entry, enum link_state state,
                      const char *name) {
  if (accounts_for(self, entry, state)) {
    give(self, entry, name);
  } else if (entry->is_low && entry->lane_is_low && entry->way != WAY_AFFECTED) {
    float left = add_loss(self, entry);
    if (fabsf(entry->ratio - left) < left * self->sweep->links[entry->link].history.margin)
      give(self, entry, name);
  }
}

static void judge_part(struct search *self, const struct candidate *candidate) {
  uint32_t part = candidate->part;
  char name[PART_SIZE];
  TEXT_COPY(name, self->sweep->parts[part].name);
  enum link_state state = LINK_DEGRADED;
  size_t claim = candidate->claim ? hear_part(self, part, &state) : 0;
  bool is_blamed = candidate->by_status || (claim && name_part(self, part, claim, name));
  for (size_t i = 0; i < entry_count(self, part); i++) {
    const struct entry *entry = entry_at(self, part, i);
    struct assessment *assessment = &self->assessments[entry->link];
    if (is_blamed)
      take_link(self, entry, state, name);
    assessment->shares_a_fault |= is_blamed && entry->lane_is_low;
    /* In a slow decline some links cross their margin first. They are no lower than the rest. */
    bool has_sunk = entry->lane_has_sunk && !entry->lane_is_low && entry->way != WAY_AFFECTED;
    if (has_sunk && entry->is_near && !self->settled[entry->link])
      self->settled[entry->link] = assessment->is_like_the_rest = true;
  }
}

static int compare_candidates(const void *left, const void *right, void *parts) {
  const struct candidate *a = left, *b = right;
  if (a->by_status != b->by_status)
    return b->by_status - a->by_status;
  if (a->type != b->type)
    return (int)b->type - (int)a->type;
  if (a->claim != b->claim)
    return a->claim > b->claim ? -1 : 1;
  return strverscmp(((struct part *)parts)[a->part].name, ((struct part *)parts)[b->part].name);
}

static void list_candidates(struct search *self, struct candidate *candidates) {
  const struct sweep *sweep = self->sweep;
  for (uint32_t part = 0; part < sweep->part_count; part++) {
    candidates[part] = (struct candidate){.part = part, .type = sweep->parts[part].type};
    for (size_t i = 0; i < entry_count(self, part); i++)
      candidates[part].claim += entry_at(self, part, i)->testifies;
    self->tallies[part].has_claim = candidates[part].claim;
  }
  FOR_EACH_OBSERVATION (each, sweep) {
    long part = name_map_get(sweep->parts_by_name, each->part);
    if (part >= 0 && verdict_is_in_doubt(&each->memory.fault))
      candidates[part].by_status = true;
  }
  qsort_r(candidates, sweep->part_count, sizeof *candidates, compare_candidates, sweep->parts);
}

/* What status has convicted also accounts for its single links, however they read. So does a trunk
 * with many of them, because traffic hits each link differently. */
static void take_single_links(struct search *self, const struct candidate *candidate) {
  uint32_t part = candidate->part;
  size_t count = entry_count(self, part), left = 0;
  for (size_t i = 0; candidate->type == PART_TRUNK && i < count; i++) {
    const struct entry *entry = entry_at(self, part, i);
    left += entry->is_low && !self->settled[entry->link] &&
            link_only_warns(&self->sweep->links[entry->link]);
  }
  bool is_loaded = left > 2 && 3 * left > count;
  for (size_t i = 0; i < count && (candidate->by_status || is_loaded); i++) {
    const struct entry *entry = entry_at(self, part, i);
    if (entry->is_low &&
        (candidate->by_status || link_only_warns(&self->sweep->links[entry->link])))
      give(self, entry, self->sweep->parts[part].name);
  }
}

static void judge_parts(struct search *self, struct candidate *candidates) {
  size_t next = 0, count = self->sweep->part_count;
  list_candidates(self, candidates);
  for (; next < count && (candidates[next].by_status || candidates[next].type > PART_PAIR); next++)
    judge_part(self, &candidates[next]);
  for (size_t i = 0; i < next; i++)
    take_single_links(self, &candidates[i]);
  hidden_trunk_find(self->sweep, self->settled);
  for (; next < count; next++)
    judge_part(self, &candidates[next]);
}

static int search(struct sweep *sweep, struct assessment *assessments, const bool *wanted,
                  const json_t *standing, struct error *error) {
  struct search self = {.sweep = sweep, .standing = standing, .assessments = assessments};
  int status = levels_find(&self.levels, sweep, assessments, wanted, standing, error);
  struct candidate *candidates = calloc(sweep->part_count + 1, sizeof *candidates);
  self.tallies = calloc(sweep->part_count + 1, sizeof *self.tallies);
  self.settled = calloc(sweep->link_count + 1, sizeof *self.settled);
  self.losses = calloc(sweep->link_count + 1, sizeof *self.losses);
  self.link_hearings = calloc(sweep->link_count + 1, sizeof *self.link_hearings);
  if (status == 0 && candidates && self.tallies && self.settled && self.losses &&
      self.link_hearings) {
    for (size_t i = 0; i < sweep->link_count; i++)
      self.settled[i] = !wanted[i];
    judge_parts(&self, candidates);
  } else {
    status = error_no_memory(error);
  }
  levels_clear(&self.levels);
  free(candidates);
  free(self.tallies);
  free(self.settled);
  free(self.losses);
  free(self.link_hearings);
  return status;
}

/* How ill the worst part is that ordinary links or status convict; and, apart, that they warn of.
 */
struct worst {
  enum link_state fault, any;
};

static struct worst find_worst(const struct sweep *sweep) {
  struct worst worst = {LINK_OK, LINK_OK};
  for (size_t i = 0; i < sweep->link_count; i++) {
    const struct link *link = &sweep->links[i];
    if (link->meets_all || link->retired || !*link->history.blamed ||
        !verdict_is_in_doubt(&link->history.verdict))
      continue;
    enum link_state state = link_severity(link);
    worst.any = state > worst.any ? state : worst.any;
    worst.fault = state > worst.fault && !link_only_warns(link) ? state : worst.fault;
  }
  FOR_EACH_OBSERVATION (each, sweep) {
    const struct verdict *fault = &each->memory.fault;
    if (verdict_is_bad(fault) && fault->state > worst.fault)
      worst.fault = fault->state;
  }
  worst.any = worst.fault > worst.any ? worst.fault : worst.any;
  return worst;
}

/* A link that has counted is blamed afresh, unless its part stands blamed or was accepted. */
static void clear_old_blame(struct sweep *sweep, const json_t *standing) {
  for (size_t i = 0; i < sweep->link_count; i++) {
    struct link *link = &sweep->links[i];
    struct history *history = &link->history;
    if (!verdict_is_in_doubt(&history->verdict))
      history->alibis = 0;
    bool is_kept = history->accepted || link->retired || !link_has_counted(link) ||
                   (*history->blamed && json_object_get(standing, history->blamed));
    if (!is_kept || !link_is_remarkable(link))
      *history->blamed = '\0';
  }
}

/* Marks the links that are evidence: this sweep's, and those that were low when last measured.
 * Returns whether any of them is low. */
static bool choose_evidence(const struct sweep *sweep, bool collectives, bool *wanted) {
  struct worst worst = collectives ? find_worst(sweep) : (struct worst){LINK_OK, LINK_OK};
  bool any_low = false;
  for (size_t i = 0; i < sweep->link_count; i++) {
    const struct link *link = &sweep->links[i];
    bool is_low = verdict_last_saw_bad(&link->history.verdict);
    wanted[i] =
        link->meets_all == collectives && !link->retired && (is_low || link_has_counted(link));
    /* A collective of everything is slowed by any fault, unless it was a fault before that one. */
    if (is_low && !*link->history.blamed &&
        link_severity(link) <= (link_only_warns(link) ? worst.any : worst.fault))
      wanted[i] = false;
    any_low |= wanted[i] && is_low;
  }
  return any_low;
}

int blame_links(struct sweep *sweep, const struct sweep *previous, struct assessment *assessments,
                struct error *error) {
  json_t *standing = sweep_blamed_parts(previous);
  bool *wanted = calloc(sweep->link_count + 1, sizeof *wanted);
  int status = wanted ? 0 : error_no_memory(error);
  clear_old_blame(sweep, standing);
  for (int collectives = 0; status == 0 && collectives <= 1; collectives++)
    if (choose_evidence(sweep, collectives, wanted))
      status = search(sweep, assessments, wanted, standing, error);
  json_decref(standing);
  free(wanted);
  return status;
}
