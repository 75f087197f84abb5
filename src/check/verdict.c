/* What the trials add up to. */
#include "trial.h"

#include "base/fields.h"
#include "base/text.h"
#include "launch/hosts.h"
#include "model/record.h"
#include "remarks.h"
#include "report/skips.h"

#include <string.h>

bool trial_is_of_a_node(const struct inspection *inspection, const struct trial *trial) {
  return inspection->is_allocation && trial->probe->is_local;
}

struct words trial_title(const struct inspection *inspection, const struct trial *trial) {
  struct words title;
  TEXT_COPY(title.text, trial->probe->options->command);
  if (trial_is_of_a_node(inspection, trial))
    TEXT_APPEND(title.text, " ", "on %s", trial->host);
  int turns = field_int(sweep_record_of_kind(&trial->sweep, "rotation"), "turns");
  if (turns > 1 || trial->turn)
    TEXT_APPEND(title.text, " ", "(rail %d)", trial->turn + 1);
  return title;
}

static struct outcome outcome_of(const struct trial *trial) {
  struct outcome outcome = {.is_in_doubt = trial->result == TRIAL_UNPROVEN,
                            .has_failed = trial->result == TRIAL_FAILED};
  outcome_count_faults(&outcome, &trial->sweep);
  return outcome;
}

struct words trial_words(const struct trial *trial) {
  struct outcome outcome = outcome_of(trial);
  if (trial->result == TRIAL_DOES_NOT_APPLY && !outcome.faults)
    return (struct words){"does not apply"};
  return outcome_words(&outcome);
}

/* The turns of a probe follow each other. */
static bool was_found_before(const struct trial *trial, const struct fault *fault) {
  for (const struct trial *earlier = trial - trial->turn; earlier < trial; earlier++) {
    const struct fault *same = sweep_find_fault(&earlier->sweep, fault->blame);
    if (same && same->is_warning == fault->is_warning)
      return true;
  }
  return false;
}

static void visit_findings(const struct inspection *inspection, bool warnings,
                           finding_visitor *visit, void *context) {
  for (size_t i = 0; i < inspection->trial_count; i++) {
    const struct trial *trial = &inspection->trials[i];
    char place[PART_SIZE + 8] = "";
    if (trial_is_of_a_node(inspection, trial))
      snprintf(place, sizeof place, "on %s: ", trial->host);
    for (size_t j = 0; j < trial->sweep.fault_count; j++) {
      const struct fault *fault = &trial->sweep.faults[j];
      if (fault->is_warning == warnings && !was_found_before(trial, fault))
        visit(trial, fault, place, context);
    }
  }
}

void inspection_each_finding(const struct inspection *inspection, finding_visitor *visit,
                             void *context) {
  visit_findings(inspection, false, visit, context);
  visit_findings(inspection, true, visit, context);
}

static void count_finding(const struct trial *trial, const struct fault *fault, const char *place,
                          void *outcome) {
  (void)trial;
  (void)place;
  outcome_count_fault(outcome, fault);
}

static int count_devices(const struct trial *trial) {
  int count = 0;
  for (size_t i = 0; i < json_array_size(trial->sweep.records); i++) {
    const json_t *record = json_array_get(trial->sweep.records, i);
    count += strcmp(field_text(record, "kind"), trial->probe->device) == 0 &&
             !json_is_false(json_object_get(record, "in_service"));
  }
  return count;
}

/* Fewer than stated is a fault. More is odd, and takes nothing from a job. */
static int check_count(struct trial *trial, int stated, struct error *error) {
  const char *device = trial->probe->device;
  bool has_looked = trial->result == TRIAL_DOES_NOT_APPLY ||
                    sweep_record_of_kind(&trial->sweep, device) || trial->result == TRIAL_JUDGED;
  int count = count_devices(trial);
  if (!has_looked || count == stated)
    return 0;
  char blame[PART_SIZE];
  snprintf(blame, sizeof blame, "%s_count", device);
  struct fault *fault = sweep_add_fault(&trial->sweep, blame, error);
  if (!fault)
    return -1;
  snprintf(fault->message, sizeof fault->message, "%s: %d in service, but --%ss states %d", blame,
           count, device, stated);
  fault->is_warning = count > stated;
  fault->state = fault->is_warning ? LINK_DEGRADED : LINK_DOWN;
  fault->by_status = fault->seen = true;
  fault->since_wall_seconds = trial->sweep.wall_seconds;
  return 0;
}

static int stated_count(const struct check_options *options, const struct probe *probe) {
  for (size_t i = 0; i < CHECK_MAX_PROBES && probes[i]; i++)
    if (probes[i] == probe)
      return options->stated_counts[i];
  return 0;
}

/* A test that cannot run at all, such as one whose library is absent, is only named. One that ran
 * on some links and not on others leaves those unproven. */
static void list_skips(struct remarks *untested, struct trial *trial) {
  struct skips skips = skips_find(&trial->sweep);
  for (const struct skip *skip = skips.items; skip < skips.items + skips.count; skip++) {
    remarks_add(untested, trial, ", %s of %s: %s", words_count(skip->count, "reading").text,
                skip->tests, skip->reason);
    if (skip->is_partial && trial->result == TRIAL_JUDGED)
      trial->result = TRIAL_UNPROVEN;
  }
  if (!skips.count && *trial->problem.message)
    remarks_add(untested, trial, ": %s", trial->problem.message);
}

static void list_doubts(struct remarks *doubts, const struct trial *trial) {
  size_t unproven = 0;
  for (size_t i = 0; i < trial->sweep.link_count; i++)
    unproven += outcome_link_is_unproven(&trial->sweep.links[i]);
  if (trial->result == TRIAL_FAILED)
    remarks_add(doubts, trial, " could not run");
  else if (trial->result == TRIAL_UNPROVEN && unproven)
    remarks_add(doubts, trial, " is low in %s, perhaps through other traffic",
                words_count(unproven, "reading").text);
  else if (trial->result == TRIAL_UNPROVEN)
    remarks_add(doubts, trial, " was not tested in full");
}

static void list_remarks(struct inspection *inspection) {
  struct remarks untested = remarks_begin(inspection);
  struct remarks doubts = remarks_begin(inspection);
  struct remarks node_results = remarks_begin(inspection);
  for (size_t i = 0; i < inspection->trial_count; i++) {
    struct trial *trial = &inspection->trials[i];
    list_skips(&untested, trial);
    list_doubts(&doubts, trial);
    if (trial_is_of_a_node(inspection, trial))
      remarks_add(&node_results, trial, ": %s", trial_words(trial).text);
  }
  inspection->untested = remarks_end(&untested);
  inspection->doubts = remarks_end(&doubts);
  inspection->node_results = remarks_end(&node_results);
}

static int list_hosts_to_avoid(struct inspection *inspection, struct error *error) {
  json_t *hosts = json_array();
  int status = 0;
  for (size_t i = 0; i < inspection->trial_count && status == 0; i++) {
    const struct trial *trial = &inspection->trials[i];
    const char *named = field_text(sweep_record_of_kind(&trial->sweep, "exclude"), "hosts");
    if (trial->probe->is_local && outcome_of(trial).faults)
      named = trial->host;
    if (*named)
      status = hosts_expand(named, hosts, error);
  }
  if (status == 0 && !(inspection->hosts_to_avoid = remarks_host_list(hosts)))
    status = error_no_memory(error);
  json_decref(hosts);
  return status;
}

int inspection_judge(struct inspection *inspection, const struct check_options *options,
                     struct error *error) {
  struct outcome *outcome = &inspection->outcome;
  bool something_applies = false;
  for (size_t i = 0; i < inspection->trial_count; i++) {
    struct trial *trial = &inspection->trials[i];
    int stated = stated_count(options, trial->probe);
    if (stated && check_count(trial, stated, error) < 0)
      return -1;
    outcome->has_failed |= trial->result == TRIAL_FAILED;
    something_applies |= trial->result != TRIAL_DOES_NOT_APPLY;
  }
  list_remarks(inspection);
  inspection_each_finding(inspection, count_finding, outcome);
  if (!something_applies && !outcome->faults)
    json_array_append_new(inspection->doubts, json_string("there is nothing here to test"));
  outcome->is_in_doubt = json_array_size(inspection->doubts) > 0;
  return inspection->is_allocation ? list_hosts_to_avoid(inspection, error) : 0;
}

void inspection_print_json(const struct inspection *inspection) {
  for (size_t i = 0; i < inspection->trial_count; i++) {
    const struct trial *trial = &inspection->trials[i];
    if (trial->result == TRIAL_JUDGED || trial->result == TRIAL_UNPROVEN ||
        trial->sweep.fault_count)
      record_write_sweep(stdout, &trial->sweep, RECORD_SWEEP);
  }
  const struct outcome *outcome = &inspection->outcome;
  outcome_print_record(json_pack("{ss ss sf ss si si sO sO ss*}", "kind", "verdict", "host",
                                 inspection->subject, "time", inspection->wall_seconds, "verdict",
                                 outcome_name(outcome), "faults", (int)outcome->faults, "warnings",
                                 (int)outcome->warnings, "doubts", inspection->doubts, "untested",
                                 inspection->untested, "exclude", inspection->hosts_to_avoid));
}
