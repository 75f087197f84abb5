#include "report/known_part.h"

#include "base/fields.h"
#include "base/text.h"
#include "report/reasoning.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_NAMED 20

const json_t *known_part_device(const struct known_block *block, const char *name) {
  const char *device = block->file.probe->device;
  for (size_t i = 0; device && i < json_array_size(block->sweep.records); i++) {
    const json_t *record = json_array_get(block->sweep.records, i);
    if (strcmp(field_text(record, "kind"), device) == 0 &&
        strcmp(field_text(record, "name"), name) == 0)
      return record;
  }
  return NULL;
}

static void keep_recent(struct history_log *log, double now_wall_seconds) {
  double first_day = floor(now_wall_seconds / DAY_SECONDS) - HISTORY_DAYS + 1;
  for (size_t i = 0; i < log->series_count; i++) {
    struct series *series = &log->series[i];
    int kept = 0;
    for (int day = 0; day < series->day_count; day++)
      if (series->days[day].number >= first_day)
        series->days[kept++] = series->days[day];
    series->day_count = kept;
  }
  size_t kept = 0;
  for (size_t i = 0; i < log->episode_count; i++)
    if (log->episodes[i].until_wall_seconds >= fmax(first_day * DAY_SECONDS, 1))
      memmove(&log->episodes[kept++], &log->episodes[i], sizeof *log->episodes);
  log->episode_count = kept;
}

/* When the part was last measured, or its status read; 0 for never. */
static double last_seen(const struct part_facts *facts, const char *name) {
  const struct sweep *sweep = &facts->block->sweep;
  double newest = 0;
  for (size_t i = 0; i < facts->link_count; i++)
    newest = fmax(newest, facts->links[i]->history.measured_wall_seconds);
  FOR_EACH_OBSERVATION (each, sweep) {
    if (!facts->link_count && strcmp(each->part, name) == 0 && each->seen != LINK_UNKNOWN)
      newest = sweep->wall_seconds;
  }
  return newest;
}

static size_t count_faults(const struct sweep *sweep, const char *name, struct outcome *outcome) {
  size_t count = 0;
  for (size_t i = 0; i < sweep->fault_count; i++) {
    const struct fault *fault = &sweep->faults[i];
    if (!part_concerns(fault->blame, name))
      continue;
    outcome_count_fault(outcome, fault);
    count++;
  }
  return count;
}

static void clear_facts(struct part_facts *facts) {
  free(facts->links);
  history_clear(&facts->log);
  json_decref(facts->reasons);
}

static int gather(const struct known *known, const struct known_block *block,
                  struct known_part *part, struct error *error) {
  struct part_facts *facts = &part->facts[part->fact_count++];
  *facts = (struct part_facts){.block = block};
  facts->links = reasoning_links(&block->sweep, part->name, &facts->link_count, error);
  if (!facts->links)
    return -1;
  facts->reasons = reasoning_for(&block->sweep, part->name);
  struct error problem;
  if (history_load(known->folder, block->file.name, part->name, &facts->log, &problem) < 0)
    fprintf(stderr, "linkprobe: %s\n", problem.message);
  keep_recent(&facts->log, known->now_wall_seconds);
  size_t fault_count = count_faults(&block->sweep, part->name, &part->outcome);
  if (!fault_count && !facts->link_count && !facts->log.series_count && !facts->log.episode_count &&
      !sweep_observes_part(&block->sweep, part->name) && !known_part_device(block, part->name))
    clear_facts(&part->facts[--part->fact_count]);
  return 0;
}

static int gather_all(const struct known *known, struct known_part *part, struct error *error) {
  for (size_t i = 0; i < known->block_count; i++)
    if (known_block_counts(&known->blocks[i]) && gather(known, &known->blocks[i], part, error) < 0)
      return -1;
  return 0;
}

static void add_name(json_t *names, const char *name) {
  if (json_object_size(names) <= MAX_NAMED)
    json_object_set_new(names, name, json_true());
}

static int refuse(const struct known *known, const char *name, struct error *error) {
  json_t *names = json_object();
  for (size_t i = 0; i < known->block_count; i++) {
    const struct sweep *sweep = &known->blocks[i].sweep;
    for (size_t j = 0; j < sweep->fault_count; j++)
      add_name(names, sweep->faults[j].blame);
    FOR_EACH_OBSERVATION (each, sweep) {
      if (!each->is_retired)
        add_name(names, each->part);
    }
    for (size_t j = 0; j < sweep->part_count; j++)
      if (sweep->parts[j].type >= PART_DEVICE)
        add_name(names, sweep->parts[j].name);
  }
  char list[360] = "";
  for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at))
    TEXT_APPEND(list, ", ", "%s", json_object_iter_key(at));
  error_format(error, "nothing is known of a part \"%.80s\"; there are %s%s", name,
               *list ? list : "none", json_object_size(names) > MAX_NAMED ? " and more" : "");
  text_make_printable(error->message);
  json_decref(names);
  return -1;
}

/* The other part whose fault lowers all of this one's links of some kind, and so hides its own
 * level; or NULL. */
static const char *hidden_by(const struct part_facts *facts) {
  if (!facts->link_count || !verdict_is_bad(&facts->links[0]->history.verdict))
    return NULL;
  const struct link *worst = facts->links[0];
  for (size_t i = 0; i < facts->link_count; i++) {
    const struct link *link = facts->links[i];
    if (!link->is_latency && strcmp(link->medium, worst->medium) == 0 &&
        link->history.verdict.state == LINK_OK)
      return NULL;
  }
  return worst->history.blamed;
}

/* What a wider part has taken the blame for is wrong all the same. */
static void doubt_observations(const struct sweep *sweep, struct known_part *part) {
  FOR_EACH_OBSERVATION (each, sweep) {
    if (strcmp(each->part, part->name) == 0 && *each->accounted_by && !each->is_warning)
      json_array_append_new(part->doubts, json_sprintf("%s, which is put down to %s", each->message,
                                                       each->accounted_by));
  }
}

static void find_doubts(const struct known *known, struct known_part *part) {
  double newest = 0;
  size_t unproven = 0;
  for (size_t i = 0; i < part->fact_count; i++) {
    const struct part_facts *facts = &part->facts[i];
    newest = fmax(newest, last_seen(facts, part->name));
    if (!part->outcome.faults && !part->outcome.warnings && hidden_by(facts))
      json_array_append_new(part->doubts, json_sprintf("all of its %s readings are low through %s",
                                                       facts->links[0]->medium, hidden_by(facts)));
    known_doubt_failure(known, facts->block, part->doubts);
    doubt_observations(&facts->block->sweep, part);
    for (size_t j = 0; j < facts->link_count; j++)
      unproven += proof_link_is_unproven(facts->links[j]);
  }
  struct coverage oldest = known_least_proven(known, part->name);
  double proven = fmin(newest, oldest.measured_wall_seconds);
  if (known_is_stale(known, newest) && !part->outcome.faults)
    json_array_append_new(part->doubts,
                          json_sprintf("%s has not been measured within a week", part->name));
  else if (known_is_stale(known, proven) && !part->outcome.faults)
    json_array_append_new(part->doubts, json_sprintf("%s of %s has not been measured within a week",
                                                     oldest.medium, part->name));
  if (unproven)
    json_array_append_new(part->doubts, json_sprintf("%s through it: low, but not proven",
                                                     words_count(unproven, "reading").text));
  part->outcome.is_in_doubt = json_array_size(part->doubts) > 0;
  part->outcome.proof_age_seconds = known->now_wall_seconds - proven;
}

int known_part_find(const struct known *known, const char *name, struct known_part *part,
                    struct error *error) {
  *part = (struct known_part){.facts = calloc(known->block_count + 1, sizeof *part->facts),
                              .doubts = json_array()};
  if (!part->facts)
    return error_no_memory(error);
  TEXT_COPY(part->name, name);
  text_make_printable(part->name);
  if (*name && gather_all(known, part, error) < 0)
    return -1;
  if (*name && !part->fact_count) {
    for (char *letter = part->name; *letter; letter++)
      *letter = (char)tolower(*letter);
    if (gather_all(known, part, error) < 0)
      return -1;
  }
  if (!part->fact_count)
    return refuse(known, name, error);
  find_doubts(known, part);
  return 0;
}

void known_part_clear(struct known_part *part) {
  for (size_t i = 0; i < part->fact_count; i++)
    clear_facts(&part->facts[i]);
  free(part->facts);
  json_decref(part->doubts);
}
