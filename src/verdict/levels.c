#include "levels.h"

#include "base/array.h"
#include "base/name_map.h"

#include <math.h>
#include <string.h>

/* Of this many links through a part, one may be lucky. */
#define LINKS_PER_OUTLIER 32
#define SUNK_SHARE_OF_MARGIN (1.0 / 3)
/* One noisy reading is enough to split a second fault from a first, so it must be further down. */
#define SECOND_FAULT_MARGINS 1.4
/* Among few devices a few faults look like a high rate of stray ones. */
#define DEVICES_PER_WITNESS 4
#define CHANCE_OF_FALSE_BLAME 1e-4
#define STRAY_SHARE_KEPT 0.9

struct builder {
  struct levels *levels;
  struct sweep *sweep;
  json_t *kinds;
  bool failed;
};

static bool is_low(const struct link *link) {
  return verdict_last_saw_bad(&link->history.verdict);
}

static void add_entry(struct builder *self, struct entry entry, long part, enum part_way way) {
  struct levels *levels = self->levels;
  struct entry *entries = array_with_room(levels->entries, levels->count, sizeof entry);
  levels->entries = entries ? entries : levels->entries;
  self->failed |= !entries || part < 0;
  entry.part = (uint32_t)part;
  entry.way = way;
  if (!self->failed)
    entries[levels->count++] = entry;
}

static uint32_t kind_of(struct builder *self, const struct link *link) {
  char key[2 * TEST_SIZE];
  stpcpy(stpcpy(stpcpy(key, link->medium), link->is_latency ? "\n" : "\t"), link_method(link));
  if (name_map_get(self->kinds, key) < 0)
    self->failed |= name_map_put(self->kinds, key, json_object_size(self->kinds)) < 0;
  return (uint32_t)name_map_get(self->kinds, key);
}

/* A two-way reading cannot tell one direction of a pair from the other. */
static void add_own_parts(struct builder *self, const struct link *link, struct entry entry) {
  struct sweep *sweep = self->sweep;
  struct part_name pair = part_pair_name(link->src, link->dst);
  if (!entry.is_low) {
    long found = name_map_get(sweep->parts_by_name, pair.text);
    if (found >= 0)
      add_entry(self, entry, found, WAY_THROUGH);
    return;
  }
  add_entry(self, entry, sweep_part(sweep, pair.text, PART_PAIR), WAY_THROUGH);
  long forward = sweep_part(sweep, part_link_name(link->src, link->dst).text, PART_LINK);
  add_entry(self, entry, forward, link->two_way ? WAY_AFFECTED : WAY_THROUGH);
  if (link->two_way)
    add_entry(self, entry, sweep_part(sweep, part_link_name(link->dst, link->src).text, PART_LINK),
              WAY_AFFECTED);
}

static void add_link(struct builder *self, size_t index) {
  const struct link *link = &self->sweep->links[index];
  struct entry entry = {
      .link = (uint32_t)index, .kind = kind_of(self, link), .is_low = is_low(link)};
  if (link_severity(link) <= LINK_DEGRADED)
    entry.ratio = (float)(entry.is_low ? link_ratio(link) : link_steady_ratio(link));
  if (link->own_parts)
    add_own_parts(self, link, entry);
  for (size_t i = 0; i < link->passage_count; i++) {
    const struct passage *passage = &link_passages(self->sweep, link)[i];
    entry.alibi = i < 32 ? UINT32_C(1) << i : 0;
    /* An old reading says nothing of a part that has been seen well since. */
    if (link_has_counted(link) || !(link->history.alibis & entry.alibi))
      add_entry(self, entry, passage->part, passage->way);
  }
}

static int compare_lanes(const struct entry *a, const struct entry *b) {
  if (a->part != b->part)
    return a->part < b->part ? -1 : 1;
  if (a->kind != b->kind)
    return a->kind < b->kind ? -1 : 1;
  return (int)a->way - (int)b->way;
}

static int compare_entries(const void *left, const void *right, void *entries) {
  const struct entry *a = (struct entry *)entries + *(const uint32_t *)left;
  const struct entry *b = (struct entry *)entries + *(const uint32_t *)right;
  int order = compare_lanes(a, b);
  return order ? order : (a->ratio < b->ratio) - (a->ratio > b->ratio);
}

static size_t lane_end(const struct levels *levels, size_t first) {
  size_t end = first;
  while (end < levels->count && !compare_lanes(&levels->entries[levels->by_part[first]],
                                               &levels->entries[levels->by_part[end]]))
    end++;
  return end;
}

/* The level is the median of the links that are near the best few. */
static void measure_lane(struct entry *entries, const uint32_t *lane, size_t count,
                         const struct link *links) {
  float top = entries[lane[count / LINKS_PER_OUTLIER]].ratio;
  size_t near = 0, low = 0;
  for (; near < count; near++) {
    const struct entry *entry = &entries[lane[near]];
    if (entry->ratio < top * (1 - links[entry->link].history.margin))
      break;
    low += entry->is_low;
  }
  float level = entries[lane[near ? (near - 1) / 2 : 0]].ratio;
  for (size_t i = 0; i < count; i++) {
    struct entry *entry = &entries[lane[i]];
    double margin = links[entry->link].history.margin;
    entry->level = level;
    entry->lane_is_low = 2 * low > near;
    entry->is_near =
        entry->ratio >= level * (1 - margin * (entry->lane_is_low ? SECOND_FAULT_MARGINS : 1));
    entry->lane_has_sunk = level < 1 - SUNK_SHARE_OF_MARGIN * margin;
  }
}

/* Where bad links are scattered over a large fabric, a few will meet at some part by chance. */
static int witnesses_needed(const struct levels *levels, struct sweep *sweep) {
  size_t strays = 0, total = 0;
  for (size_t i = 0; i < sweep->link_count; i++) {
    const struct link *link = &sweep->links[i];
    size_t first = levels->link_starts[i], end = levels->link_starts[i + 1];
    if (first == end || !link->own_parts || !link_has_counted(link) || link->history.alibis)
      continue;
    bool is_stray = is_low(link);
    for (const struct entry *entry = levels->entries + first; entry < levels->entries + end;
         entry++)
      is_stray &= !entry->lane_is_low || sweep->parts[entry->part].type <= PART_PAIR;
    strays += is_stray;
    total++;
  }
  size_t devices = 0;
  for (size_t i = 0; i < sweep->part_count; i++)
    devices += sweep->parts[i].type == PART_DEVICE;
  sweep->stray_share =
      fmax((double)strays / fmax((double)total, 1), STRAY_SHARE_KEPT * sweep->stray_share);
  double chance = fmin(fmax(sweep->stray_share, 1e-12), 0.5);
  double needed = log(CHANCE_OF_FALSE_BLAME / fmax((double)devices, 1)) / log(chance);
  return (int)ceil(fmin(needed, fmax((double)devices / DEVICES_PER_WITNESS, 1)));
}

/* A link that was low already while the part was seen well is no witness against it. It also shows
 * that the part's links are low by turns, so that those of earlier sweeps add nothing. */
static void hear_lane(struct entry *entries, const uint32_t *lane, size_t count,
                      struct sweep *sweep, const struct assessment *assessments, int needed) {
  const struct part *part = &sweep->parts[entries[*lane].part];
  int witnesses = 0;
  bool outlasted_health = false;
  for (size_t i = 0; i < count; i++) {
    const struct entry *entry = &entries[lane[i]];
    const struct link *link = &sweep->links[entry->link];
    bool has_alibi = link->history.alibis & entry->alibi;
    outlasted_health |= entry->is_low && has_alibi;
    if (entry->is_low && !has_alibi)
      witnesses += link->own_parts && part->type > PART_PAIR ? 1 : needed;
  }
  for (size_t i = 0; i < count; i++) {
    struct entry *entry = &entries[lane[i]];
    struct link *link = &sweep->links[entry->link];
    bool is_too_old = outlasted_health && !link_has_counted(link);
    bool is_too_narrow = assessments[entry->link].is_only_unlike && part->type <= PART_PAIR;
    entry->testifies = entry->is_low && entry->is_near && entry->lane_is_low &&
                       witnesses >= needed && entry->way != WAY_AFFECTED && !is_too_narrow &&
                       !is_too_old;
    if (!entry->is_low || entry->lane_is_low || entry->lane_has_sunk)
      continue;
    link->history.alibis |= entry->alibi;
    if (strcmp(link->history.blamed, part->name) == 0 && !link_has_counted(link))
      *link->history.blamed = '\0';
  }
}

static int list_entries(struct levels *levels, struct sweep *sweep, const bool *wanted) {
  struct builder builder = {levels, sweep, json_object(), false};
  /* The pairs of low links come first, so that a healthy link can find its own among them. */
  for (size_t i = 0; i < sweep->link_count; i++) {
    const struct link *link = &sweep->links[i];
    if (wanted[i] && link->own_parts && is_low(link))
      sweep_part(sweep, part_pair_name(link->src, link->dst).text, PART_PAIR);
  }
  for (size_t i = 0; i < sweep->link_count; i++) {
    if (wanted[i])
      add_link(&builder, i);
    levels->link_starts[i + 1] = (uint32_t)levels->count;
  }
  json_decref(builder.kinds);
  return builder.failed ? -1 : 0;
}

static void sort_into_lanes(struct levels *levels, size_t part_count) {
  uint32_t *starts = levels->part_starts;
  /* Each count is two places on, so that filling a part moves its start into its own place. */
  for (size_t i = 0; i < levels->count; i++)
    starts[levels->entries[i].part + 2]++;
  for (size_t part = 0; part < part_count; part++)
    starts[part + 2] += starts[part + 1];
  for (uint32_t i = 0; i < levels->count; i++)
    levels->by_part[starts[levels->entries[i].part + 1]++] = i;
  for (size_t part = 0; part < part_count; part++)
    qsort_r(levels->by_part + starts[part], starts[part + 1] - starts[part], sizeof(uint32_t),
            compare_entries, levels->entries);
}

int levels_find(struct levels *levels, struct sweep *sweep, const struct assessment *assessments,
                const bool *wanted, const json_t *standing, struct error *error) {
  *levels = (struct levels){.link_starts = calloc(sweep->link_count + 1, sizeof(uint32_t))};
  if (!levels->link_starts || list_entries(levels, sweep, wanted) < 0)
    return error_no_memory(error);
  levels->by_part = calloc(levels->count + 1, sizeof(uint32_t));
  levels->part_starts = calloc(sweep->part_count + 2, sizeof(uint32_t));
  if (!levels->by_part || !levels->part_starts)
    return error_no_memory(error);
  sort_into_lanes(levels, sweep->part_count);

  for (size_t first = 0, end; first < levels->count; first = end) {
    end = lane_end(levels, first);
    measure_lane(levels->entries, levels->by_part + first, end - first, sweep->links);
  }
  int needed = witnesses_needed(levels, sweep);
  for (size_t first = 0, end; first < levels->count; first = end) {
    end = lane_end(levels, first);
    const char *name = sweep->parts[levels->entries[levels->by_part[first]].part].name;
    hear_lane(levels->entries, levels->by_part + first, end - first, sweep, assessments,
              json_object_get(standing, name) ? 1 : needed);
  }
  return 0;
}

void levels_clear(struct levels *levels) {
  free(levels->entries);
  free(levels->link_starts);
  free(levels->by_part);
  free(levels->part_starts);
}
