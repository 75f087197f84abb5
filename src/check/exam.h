/* The two ends of an exam, and the verdict on them all. */
#ifndef EXAM_H
#define EXAM_H

#include "check/inspection.h"

/* Refuses a setting that no probe has, or whose value is wrong, before anything runs. */
int exam_check_settings(const struct check_options *options, struct error *error);

/* Takes the exam's result from the records that exam_serve() has printed into its sweep. */
void exam_read_result(struct exam *exam);

/* Holds the exams against the stated counts, and fills in the outcome and what goes with it. */
int inspection_judge(struct inspection *inspection, const struct check_options *options,
                     struct error *error);

#endif
