#include "verdict/amend.h"

#include "base/text.h"
#include "baseline.h"
#include "blame.h"

#include <stdlib.h>
#include <string.h>

/* A plugin counts on in memory while the disk is full. An amendment must still be the newer. */
#define SWEEPS_OUTRANKED 1000000

bool amend_wants_link(char *const *parts, const struct sweep *sweep, const struct link *link) {
  for (char *const *part = parts; *part; part++)
    if (link_meets(sweep, link, *part))
      return true;
  return !parts[0];
}

static bool wants_part(char *const *parts, const char *name) {
  for (char *const *part = parts; *part; part++)
    if (strcmp(name, *part) == 0)
      return true;
  return !parts[0];
}

/* A link that is down or corrupt has no value to accept. */
static bool change_link(enum amendment amendment, struct link *link) {
  if (amendment == AMEND_RESET) {
    link->history = (struct history){.verdict.state = LINK_UNKNOWN,
                                     .planned_wall_seconds = link->history.planned_wall_seconds};
    link->reading = (struct reading){.outcome = LINK_UNKNOWN};
    return true;
  }
  if (link->history.verdict.state != LINK_DEGRADED || !link->history.value)
    return false;
  baseline_accept(link);
  return true;
}

/* An operator who accepts events has dealt with their cause, so the count starts again. */
static bool accept_observation(struct observation *observation) {
  struct memory *memory = &observation->memory;
  if (!observation_stands(observation))
    return false;
  for (int i = 0; i < memory->occurrence_count; i++)
    memory->occurrences[i].is_accepted = true;
  /* One who accepts only its warning has not said that it needs no mending. */
  memory->last_is_grave &= !verdict_is_bad(&memory->fault);
  if (observation->kind != OBSERVED_EVENT)
    TEXT_COPY(memory->accepted, observation_signature(observation));
  memory->fault = memory->warning = (struct verdict){.state = LINK_OK};
  return true;
}

/* Both ends of a pair remember a level that included the pair's. */
static void forget_best_of_ends(struct sweep *sweep, const struct observation *pair) {
  struct part_name ends[2];
  if (!(pair->level.value < pair->expected.value) || !part_ends(pair->part, ends))
    return;
  for (int i = 0; i < 2; i++) {
    struct observation *end = sweep_find_observation(sweep, ends[i].text, pair->name);
    if (end)
      end->memory.best = memory_new().best;
  }
}

static void reset_observation(struct sweep *sweep, struct observation *observation) {
  forget_best_of_ends(sweep, observation);
  /* A type of fact that a finding rests on is named after it. */
  if (observation_is_open(observation))
    facts_forget(&sweep->facts, &(struct fact_type){.name = observation->name}, NULL);
  /* Members that are down with their group are taken out with it. */
  if (*observation->accounted_by && observation->kind == OBSERVED_STATE)
    facts_forget_part(&sweep->facts, observation->part);
  observation->memory = memory_new();
}

static bool change_observation(enum amendment amendment, char *const *parts, struct sweep *sweep,
                               struct observation *observation) {
  bool is_named = wants_part(parts, observation->part);
  if (amendment == AMEND_ACCEPT)
    return is_named && accept_observation(observation);
  if (!is_named && !(*observation->accounted_by && wants_part(parts, observation->accounted_by)))
    return false;
  reset_observation(sweep, observation);
  return true;
}

/* Without names, those of the parts that are observed. What is kept for planning stays. */
static size_t forget_facts(char *const *parts, struct sweep *sweep) {
  size_t count = 0;
  for (char *const *part = parts; *part; part++)
    count += facts_forget_part(&sweep->facts, *part);
  FOR_EACH_OBSERVATION (each, sweep) {
    if (!parts[0])
      count += facts_forget_part(&sweep->facts, each->part);
  }
  return count;
}

/* Returns how many of the wanted parts had a past of dipping. */
static size_t forget_relapses(char *const *parts, struct sweep *sweep) {
  size_t kept = 0, count = sweep->relapse_count;
  for (size_t i = 0; i < count; i++)
    if (!wants_part(parts, sweep->relapses[i].blame))
      sweep->relapses[kept++] = sweep->relapses[i];
  sweep->relapse_count = kept;
  return count - kept;
}

bool amend_knows_part(const struct sweep *sweep, const char *part) {
  for (size_t i = 0; i < sweep->link_count; i++)
    if (link_meets(sweep, &sweep->links[i], part))
      return true;
  return sweep_observes_part(sweep, part) || sweep_find_fault(sweep, part) ||
         facts_are_of_part(&sweep->facts, part);
}

static int list_faults_afresh(struct sweep *sweep, struct error *error) {
  struct sweep before = {.faults = sweep->faults,
                         .fault_count = sweep->fault_count,
                         .relapses = sweep->relapses,
                         .relapse_count = sweep->relapse_count};
  sweep->faults = NULL;
  sweep->relapses = NULL;
  sweep->fault_count = sweep->relapse_count = 0;
  int status = blame_list_faults(sweep, &before, error);
  sweep_clear(&before);
  return status;
}

/* What was reset has not been measured, and state of the first format has no summary yet. */
static int summarize_afresh(struct sweep *sweep, struct error *error) {
  if (!sweep->link_count)
    return 0;
  free(sweep->summary.rows);
  sweep->summary = (struct summary){.is_remote = sweep->summary.is_remote};
  return summary_make(sweep, &(struct sweep){0}, error);
}

long amend_sweep(struct sweep *sweep, enum amendment amendment, char *const *parts,
                 struct error *error) {
  size_t count = 0;
  for (size_t i = 0; i < sweep->link_count; i++)
    if (amend_wants_link(parts, sweep, &sweep->links[i]))
      count += change_link(amendment, &sweep->links[i]);
  FOR_EACH_OBSERVATION (each, sweep) {
    count += change_observation(amendment, parts, sweep, each);
  }
  size_t forgotten = forget_relapses(parts, sweep);
  if (amendment == AMEND_RESET)
    forgotten += forget_facts(parts, sweep);
  if (!count && !forgotten)
    return 0;
  sweep->sequence += SWEEPS_OUTRANKED;
  if (list_faults_afresh(sweep, error) < 0 || summarize_afresh(sweep, error) < 0)
    return -1;
  return (long)(count ? count : forgotten);
}
