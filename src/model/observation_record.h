/* An observation as a record of the kind "status". */
#ifndef OBSERVATION_RECORD_H
#define OBSERVATION_RECORD_H

#include "model/record.h"

/* NULL if that scope leaves it out. */
json_t *observation_to_json(const struct observation *observation, enum record_scope scope);

int observation_from_json(const json_t *record, struct sweep *sweep, enum record_scope scope,
                          struct error *error);

#endif
