/* A row of a sweep's summary as a record. */
#ifndef SUMMARY_RECORD_H
#define SUMMARY_RECORD_H

#include "model/summary.h"

#include <jansson.h>

json_t *summary_row_to_json(const struct summary_row *row);
int summary_row_from_json(const json_t *record, struct summary *summary, struct error *error);

#endif
