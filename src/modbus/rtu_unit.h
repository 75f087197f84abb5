/* What a line knows of one RTU unit, and which registers each of its replies holds. Reads of
 * different registers that look alike are owed together only once all but the newest are overdue. A
 * reply that fits them is held, and is the newest's if no other like it follows. Pure. */
#ifndef MODBUS_RTU_UNIT_H
#define MODBUS_RTU_UNIT_H

#include "request.h"

/* Starts as all zeros. */
struct mb_rtu_unit {
  struct mb_backlog backlog;
  double heard_seconds; /* when it last sent a frame */
  bool is_holding;
  struct mb_frame held;
  struct mb_span held_span; /* MB_NO_SPAN once the unit has answered an overdue request */

  /* For the markers of rtu.c: */
  struct mb_span answered[2]; /* its last read, and the last before that of another shape */
  double gave_up_seconds;     /* when a read was last sent in spite of an overdue one like it */
  int marker_kind;            /* the one to try next */
  int unheard_markers;        /* sent since `heard_seconds` */
  enum { MB_HABIT_UNKNOWN, MB_ANSWERS_MARKERS, MB_IGNORES_MARKERS } habit;
};

/* Settles a reply and passes it on as a late one, now or once it is known what it holds. Returns
 * whether the unit owed it. */
bool mb_rtu_unit_take(struct mb_rtu_unit *unit, const struct mb_frame *reply,
                      const struct mb_listener *listener, double now_seconds);

/* The same for a reply that fits the newest request; but if it can answer no other, this keeps it
 * from the listener and returns true. */
bool mb_rtu_unit_take_own(struct mb_rtu_unit *unit, const struct mb_frame *reply,
                          const struct mb_listener *listener, double now_seconds);

/* Passes on the reply that is held, if any: no other like it is expected now. */
void mb_rtu_unit_release(struct mb_rtu_unit *unit, const struct mb_listener *listener);

#endif
