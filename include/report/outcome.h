/* The verdict on a host, in words. A fault, a warning and "could not tell" stay apart. */
#ifndef OUTCOME_H
#define OUTCOME_H

#include "report/words.h"
#include "run/run_sweep.h"

/* A zeroed struct is healthy. */
struct outcome {
  size_t faults, warnings;
  bool is_in_doubt; /* health is not proven, whatever else was found */
  bool has_gaps;    /* some links were passed over, and others of their test were measured */
  double proof_age_seconds; /* of the oldest reading that health rests on */
  bool has_failed;          /* something that applies could not be run */
};

void outcome_count_fault(struct outcome *outcome, const struct fault *fault);
void outcome_count_faults(struct outcome *outcome, const struct sweep *sweep);

enum exit_status outcome_status(const struct outcome *outcome);

/* "no fault", "no fault, 1 warning", "2 faults", "could not tell" or "could not run". Health
 * comes with its limits: "no fault as of 6 days ago", "no fault in what was measured". */
struct words outcome_words(const struct outcome *outcome);

/* For programs: "healthy", "fault", "error" or "unknown". */
const char *outcome_name(const struct outcome *outcome);

/* "FAULT" or "WARNING". */
const char *outcome_label(const struct fault *fault);

struct description {
  char text[MESSAGE_SIZE];
};
/* The "summary" in which any record may describe itself, after the name of what it describes. */
struct description outcome_describe_record(const json_t *record);

/* Prints `record` as one line of stdout, and frees it. */
void outcome_print_record(json_t *record);

#endif
