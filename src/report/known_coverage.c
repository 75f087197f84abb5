/* When each kind of link of each device was last measured. */
#include "report/known.h"

#include "base/fields.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

#define STALE_SECONDS (7 * DAY_SECONDS)
/* A clock may be set back by this much, and what it has dated still holds. */
#define CLOCK_SLACK_SECONDS 3600
#define STATUS_MEDIUM "status"

struct survey {
  const struct known *known;
  json_t *newest; /* by key, the latest time in any block */
};

struct key {
  char text[TEST_SIZE + PART_SIZE + MEDIUM_SIZE];
};

typedef void coverage_visitor(const struct survey *survey, struct known_block *block,
                              struct coverage coverage);

static bool is_in_the_future(const struct known *known, double wall_seconds) {
  return wall_seconds > known->now_wall_seconds + CLOCK_SLACK_SECONDS;
}

bool known_is_stale(const struct known *known, double wall_seconds) {
  return known->now_wall_seconds - wall_seconds > STALE_SECONDS ||
         is_in_the_future(known, wall_seconds);
}

static struct key key_of(const struct known_block *block, const struct coverage *coverage) {
  struct key key;
  snprintf(key.text, sizeof key.text, "%s %s %s", block->file.probe->options->command,
           coverage->device, coverage->medium);
  return key;
}

static void note_newest(const struct survey *self, struct known_block *block,
                        struct coverage coverage) {
  struct key key = key_of(block, &coverage);
  double newest = fmax(field_number(self->newest, key.text), coverage.measured_wall_seconds);
  json_object_set_new(self->newest, key.text, json_real(newest));
}

/* NULL if there is no room for another. */
static struct freshness *freshness_of(struct known_block *block, const char *medium) {
  for (int i = 0; i < block->medium_count; i++)
    if (strcmp(block->media[i].medium, medium) == 0)
      return &block->media[i];
  if (block->medium_count == KNOWN_MAX_MEDIA)
    return NULL;
  struct freshness *added = &block->media[block->medium_count++];
  *added = (struct freshness){.oldest_wall_seconds = INFINITY, .proven_wall_seconds = INFINITY};
  TEXT_COPY(added->medium, medium);
  return added;
}

static void add_coverage(const struct survey *self, struct known_block *block,
                         struct coverage coverage) {
  /* A block that has never had a plan does not know its kinds of link yet. */
  struct freshness *freshness = freshness_of(block, *coverage.medium ? coverage.medium : "links");
  if (!freshness)
    return;
  double measured = coverage.measured_wall_seconds;
  freshness->newest_wall_seconds = fmax(freshness->newest_wall_seconds, measured);
  if (measured < freshness->oldest_wall_seconds) {
    freshness->oldest_wall_seconds = measured;
    TEXT_COPY(freshness->oldest_device, coverage.device);
    TEXT_COPY(freshness->reason, coverage.reason);
  }
  double proven = field_number(self->newest, key_of(block, &coverage).text);
  if (proven < freshness->proven_wall_seconds) {
    freshness->proven_wall_seconds = proven;
    TEXT_COPY(freshness->least_proven_device, coverage.device);
  }
  if (measured > block->failure.wall_seconds)
    block->failure = (struct failure){0};
}

/* What a block leaves out on purpose needs proof all the same. */
static void add_left_out(const struct survey *self, struct known_block *block) {
  for (size_t i = 0; i < json_array_size(block->sweep.records); i++) {
    const json_t *record = json_array_get(block->sweep.records, i);
    struct coverage coverage = {field_text(record, "device"), field_text(record, "medium"),
                                .reason = "From and To leave it out"};
    if (strcmp(field_text(record, "kind"), "left_out") == 0 &&
        !field_number(self->newest, key_of(block, &coverage).text))
      add_coverage(self, block, coverage);
  }
}

/* A probe that has no links proves health by the status that it reads. */
static bool find_status_coverage(const struct sweep *sweep, struct coverage *coverage) {
  const char *reason = sweep_skip_reason(sweep);
  *coverage = (struct coverage){"", STATUS_MEDIUM, .reason = reason ? reason : ""};
  bool has_any = false;
  FOR_EACH_OBSERVATION (each, sweep) {
    has_any |= each->is_proof;
    if (each->is_proof && each->seen != LINK_UNKNOWN)
      coverage->measured_wall_seconds = sweep->wall_seconds;
  }
  return has_any;
}

static struct coverage without_future(const struct known *known, struct coverage coverage) {
  if (is_in_the_future(known, coverage.measured_wall_seconds)) {
    coverage.measured_wall_seconds = 0;
    coverage.reason = "its sweep is dated in the future";
  }
  return coverage;
}

static void visit_all(const struct survey *self, coverage_visitor *visit) {
  for (size_t i = 0; i < self->known->block_count; i++) {
    struct known_block *block = &self->known->blocks[i];
    struct coverage coverage;
    for (size_t row = 0; summary_next_coverage(&block->sweep.summary, &row, &coverage);)
      visit(self, block, without_future(self->known, coverage));
    if (block->file.probe->is_passive && find_status_coverage(&block->sweep, &coverage))
      visit(self, block, without_future(self->known, coverage));
  }
}

void known_find_coverage(struct known *known) {
  struct survey survey = {known, json_object()};
  visit_all(&survey, note_newest);
  visit_all(&survey, add_coverage);
  for (size_t i = 0; i < known->block_count; i++)
    add_left_out(&survey, &known->blocks[i]);
  json_decref(survey.newest);
}
