/* A link's history, and a verdict, as the stored state has it. */
#ifndef HISTORY_RECORD_H
#define HISTORY_RECORD_H

#include "model/link.h"

#include <jansson.h>

/* Leaves out what the record of a measured link has said already. */
json_t *history_to_json(const struct link *link);
/* Takes the link's whole record, once its reading has been read. */
int history_from_json(const json_t *record, struct link *link, struct error *error);

json_t *verdict_to_json(const struct verdict *verdict);
int verdict_from_json(const json_t *object, struct verdict *verdict, struct error *error);

#endif
