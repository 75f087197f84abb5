/* What the files of a unit share: unit.c polls, unit_request.c asks, unit_zeros.c checks zeros, and
 * unit_values.c hands the replies to the values. */
#ifndef MODBUS_UNIT_STATE_H
#define MODBUS_UNIT_STATE_H

#include "modbus/pace.h"
#include "modbus/unit.h"
#include "tally.h"

struct entry {
  struct mb_tally tally;
  struct entry *next; /* of the same item */
};

/* The registers of one value, or of several that share them. */
struct item {
  struct entry *entries;
  struct mb_words words; /* as last stored */
  bool settled;          /* read in this poll, with no zero in doubt */
  char refusal[128];
  unsigned key_words; /* the value counts as zero if one of these registers is */
  bool cut;           /* a request starts here */
  bool stalled;       /* a request that held it got no proper answer */
  int refusals;       /* in a row; while there are any it is read alone, and less often */
  double retry_seconds;
  struct mb_span proven_in; /* the merged request that is known to give this value */
  double proven_until_seconds;
  bool zero_confirmed; /* by a single read, since it was last seen other than zero */
};

struct mb_unit {
  struct mb_unit_options options;
  size_t count;
  struct mb_span *spans; /* sorted and distinct */
  struct item *items;    /* one for each span */
  struct entry *entries; /* one for each value, in the order given */
  size_t witness;        /* the item that shows whether the device is there at all */
  unsigned lessons;      /* rises whenever a refusal has been traced to its cause */
  struct mb_pace pace;
  bool asked_in_this_poll;
  bool drops_requests; /* it has, at least once */
  double now_seconds, relearn_seconds;
  struct mb_status status;
  struct error error; /* the cause of the last failed request */
};

/* Consecutive items that are read with one request. */
struct range {
  size_t first, end;
};

static inline struct range alone(size_t index) {
  return (struct range){index, index + 1};
}

static inline struct mb_span cover(const struct mb_unit *unit, struct range range) {
  return mb_span_cover(unit->spans + range.first, range.end - range.first);
}

/* Copies `span` out of the reply to `request`, with zeros for what lies outside it. */
struct mb_words mb_unit_extract(struct mb_span span, struct mb_span request, const uint8_t data[]);

/* Like mb_unit_hear_late(), for a reply that came in time. */
void mb_unit_hear(struct mb_unit *unit, struct mb_span request, const uint8_t data[]);

/* Ends a poll, and returns whether any value has a reading. */
bool mb_unit_close_readings(struct mb_unit *unit);

/* Waits out "busy", and repeats a failed request as often as the unit allows. */
int mb_unit_ask(struct mb_unit *unit, struct range range, struct mb_reply *reply);

/* Settles the range's items, except those whose zeros need mb_unit_check_zero(). */
void mb_unit_store(struct mb_unit *unit, struct range range, const struct mb_reply *reply);

enum mb_zero_check { MB_ZERO_SETTLED, MB_ZERO_FALSE, MB_ZERO_UNREAD };

/* Reads item `index` of the range alone. `fault` is set for MB_ZERO_UNREAD. */
enum mb_zero_check mb_unit_check_zero(struct mb_unit *unit, struct range range, size_t index,
                                      enum mb_fault *fault);

#endif
