#include "verdict/amend.h"

#include "base/text.h"
#include "verdict/baseline.h"
#include "verdict/blame.h"

#include <stdlib.h>
#include <string.h>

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

static bool change_check(enum amendment amendment, struct check *check, json_t *notes) {
  /* What a check remembers of the hardware is in the note of its name. */
  if (amendment == AMEND_RESET && (verdict_is_bad(&check->verdict) || *check->accepted))
    json_object_del(notes, check->name);
  if (amendment == AMEND_ACCEPT && !verdict_is_bad(&check->verdict))
    return false;
  TEXT_COPY(check->accepted, amendment == AMEND_ACCEPT && !check->expires_wall_seconds
                                 ? check_signature(check)
                                 : "");
  check->verdict = (struct verdict){.state = LINK_OK};
  return true;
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

/* A probe keeps what it remembers of each part in the note "parts". */
static size_t forget_notes(char *const *parts, struct sweep *sweep) {
  json_t *notes = json_object_get(sweep->notes, "parts"), *unused;
  size_t count = json_object_size(notes);
  const char *name;
  void *next;
  json_object_foreach_safe (notes, next, name, unused) {
    if (wants_part(parts, name))
      json_object_del(notes, name);
  }
  return count - json_object_size(notes);
}

bool amend_knows_part(const struct sweep *sweep, const char *part) {
  for (size_t i = 0; i < sweep->link_count; i++)
    if (link_meets(sweep, &sweep->links[i], part))
      return true;
  for (size_t i = 0; i < sweep->check_count; i++)
    if (strcmp(sweep->checks[i].part, part) == 0)
      return true;
  return sweep_find_fault(sweep, part) ||
         json_object_get(json_object_get(sweep->notes, "parts"), part);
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
  for (size_t i = 0; i < sweep->check_count; i++)
    if (wants_part(parts, sweep->checks[i].part))
      count += change_check(amendment, &sweep->checks[i], sweep->notes);
  size_t forgotten = forget_relapses(parts, sweep);
  if (amendment == AMEND_RESET)
    forgotten += forget_notes(parts, sweep);
  if (!count && !forgotten)
    return 0;
  /* Far ahead, so that it outranks what a plugin has kept through a time of full disks. */
  sweep->sequence += 1000000;
  if (list_faults_afresh(sweep, error) < 0 || summarize_afresh(sweep, error) < 0)
    return -1;
  return (long)(count ? count : forgotten);
}
