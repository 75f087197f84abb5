#include "report/outcome.h"

#include "base/fields.h"
#include "base/text.h"

#include <string.h>

/* Three sweeps at the default SweepInterval. */
#define FRESH_PROOF_SECONDS 900

void outcome_count_fault(struct outcome *outcome, const struct fault *fault) {
  outcome->warnings += fault->is_warning;
  outcome->faults += !fault->is_warning;
}

void outcome_count_faults(struct outcome *outcome, const struct sweep *sweep) {
  for (size_t i = 0; i < sweep->fault_count; i++)
    outcome_count_fault(outcome, &sweep->faults[i]);
}

enum exit_status outcome_status(const struct outcome *outcome) {
  if (outcome->faults)
    return EXIT_FAULT;
  if (outcome->has_failed)
    return EXIT_ERROR;
  return outcome->is_in_doubt ? EXIT_COULD_NOT_TELL : EXIT_HEALTHY;
}

struct words outcome_words(const struct outcome *outcome) {
  static const char *const phrases[] = {[EXIT_HEALTHY] = "no fault",
                                        [EXIT_ERROR] = "could not run",
                                        [EXIT_COULD_NOT_TELL] = "could not tell"};
  struct words words = words_count(outcome->faults, "fault");
  if (!outcome->faults)
    TEXT_COPY(words.text, phrases[outcome_status(outcome)]);
  if (outcome_status(outcome) == EXIT_HEALTHY && outcome->has_gaps)
    TEXT_APPEND(words.text, " ", "in what was measured");
  if (outcome_status(outcome) == EXIT_HEALTHY && outcome->proof_age_seconds >= FRESH_PROOF_SECONDS)
    TEXT_APPEND(words.text, " ", "as of %s ago", words_duration(outcome->proof_age_seconds).text);
  if (outcome->warnings)
    TEXT_APPEND(words.text, ", ", "%s", words_count(outcome->warnings, "warning").text);
  return words;
}

const char *outcome_name(const struct outcome *outcome) {
  static const char *const names[] = {[EXIT_HEALTHY] = "healthy",
                                      [EXIT_FAULT] = "fault",
                                      [EXIT_ERROR] = "error",
                                      [EXIT_COULD_NOT_TELL] = "unknown"};
  return names[outcome_status(outcome)];
}

const char *outcome_label(const struct fault *fault) {
  return fault->is_warning ? "WARNING" : "FAULT";
}

struct description outcome_describe_record(const json_t *record) {
  const char *summary = field_text(record, "summary");
  const char *label = field_text(record, json_object_get(record, "name") ? "name" : "test");
  struct description description = {""};
  if (strncmp(summary, label, strlen(label)) != 0)
    TEXT_COPY(description.text, label);
  TEXT_APPEND(description.text, ": ", "%s", summary);
  return description;
}

void outcome_print_record(json_t *record) {
  json_dumpf(record, stdout, JSON_COMPACT | JSON_REAL_PRECISION(13));
  putchar('\n');
  json_decref(record);
}
