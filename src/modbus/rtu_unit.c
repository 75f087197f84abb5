#include "rtu_unit.h"

void mb_rtu_unit_release(struct mb_rtu_unit *unit, const struct mb_listener *listener) {
  if (unit->is_holding)
    mb_pass_on(listener, unit->held.unit, unit->held_span, &unit->held);
  unit->is_holding = false;
}

static bool settle(struct mb_rtu_unit *unit, const struct mb_frame *reply,
                   const struct mb_listener *listener, double now_seconds) {
  unit->heard_seconds = now_seconds;
  unit->unheard_markers = 0;
  bool was_owed = mb_backlog_settle(&unit->backlog, mb_shape_of(reply));
  if (unit->is_holding && !mb_backlog_owed(&unit->backlog, mb_shape_of(&unit->held)).count)
    mb_rtu_unit_release(unit, listener);
  return was_owed;
}

static void weigh_against_held(struct mb_rtu_unit *unit, const struct mb_frame *reply) {
  if (unit->is_holding && mb_fits(reply, mb_shape_of(&unit->held)))
    unit->held_span = MB_NO_SPAN;
}

bool mb_rtu_unit_take(struct mb_rtu_unit *unit, const struct mb_frame *reply,
                      const struct mb_listener *listener, double now_seconds) {
  weigh_against_held(unit, reply);
  struct mb_owed owed = mb_backlog_owed(&unit->backlog, mb_shape_of(reply));
  if (owed.span.count) {
    mb_pass_on(listener, reply->unit, owed.span, reply);
  } else if (owed.newest_span.count && !mb_is_exception(reply) && !unit->is_holding) {
    unit->is_holding = true;
    unit->held = *reply;
    unit->held_span = owed.newest_span;
  }
  return settle(unit, reply, listener, now_seconds);
}

bool mb_rtu_unit_take_own(struct mb_rtu_unit *unit, const struct mb_frame *reply,
                          const struct mb_listener *listener, double now_seconds) {
  if (mb_backlog_owed(&unit->backlog, mb_shape_of(reply)).count > 1) {
    mb_rtu_unit_take(unit, reply, listener, now_seconds);
    return false;
  }
  return settle(unit, reply, listener, now_seconds);
}
