/* Polls one device, and learns which merged requests it answers truthfully. It does no input or
 * output itself and is told the time. One thread uses a unit. */
#ifndef MODBUS_UNIT_H
#define MODBUS_UNIT_H

#include "modbus/line.h"
#include "modbus/reading.h"

/* The longest rest for what fails, chosen so that values resume within 30 s. */
#define MB_MAX_BACKOFF_SECONDS 25.0
/* What was learned lasts this long, so that a passing fault does not slow polls for good. */
#define MB_RELEARN_SECONDS 3600.0

struct mb_status {
  bool up;     /* the last poll read at least one value */
  bool silent; /* it ended because the unit did not answer, or stayed busy */
  bool gave_false_zero;
  uint64_t requests, errors;
  struct error failure; /* the last poll's first, other than a refusal; or "" */
};

/* Like mb_line_read(), once the line has been quiet for `wait_seconds`. */
typedef int mb_read_fn(void *context, struct mb_span span, double wait_seconds,
                       struct mb_reply *reply, struct error *error);

struct mb_unit_options {
  struct mb_limits limits;
  int retries;
  double timeout_seconds;
  mb_read_fn *read;
  void *context;
  bool trust_zeros; /* in merged replies, with no single read to confirm them */
};

struct mb_unit;

/* Copies the values (at least one), which may overlap. Free it with mb_unit_free(). */
struct mb_unit *mb_unit_new(const struct mb_value values[], size_t count,
                            const struct mb_unit_options *options, struct error *error);
void mb_unit_free(struct mb_unit *unit);

/* Takes the data of a reply that no mb_read_fn returned. It may come during a poll or between two,
 * and shows in the readings once a poll ends. */
void mb_unit_hear_late(struct mb_unit *unit, struct mb_span request, const uint8_t data[]);

/* These results belong to the unit and hold until its next poll. */
const struct mb_status *mb_unit_poll(struct mb_unit *unit, double now_seconds);
/* `index` counts the values that were given to mb_unit_new(). */
const struct mb_reading *mb_unit_reading(const struct mb_unit *unit, size_t index);

#endif
