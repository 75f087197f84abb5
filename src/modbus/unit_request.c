#include "unit_state.h"

#include <math.h>
#include <sys/param.h>

static int ask_once(struct mb_unit *unit, struct range range, double wait_seconds,
                    struct mb_reply *reply) {
  int status = unit->options.read(unit->options.context, cover(unit, range), wait_seconds, reply,
                                  &unit->error);
  unit->status.requests += reply->requests_sent;
  unit->status.errors += status < 0;
  if (status == 0)
    mb_unit_hear(unit, cover(unit, range), reply->data);
  return status;
}

static int ask_until_not_busy(struct mb_unit *unit, struct range range, double least_pause_seconds,
                              struct mb_reply *reply) {
  bool follows_another = unit->asked_in_this_poll && !least_pause_seconds;
  unit->asked_in_this_poll = true;
  double wait_seconds = 0;
  int status = ask_once(unit, range, fmax(mb_pace_pause(&unit->pace), least_pause_seconds), reply);
  while (status < 0 && reply->fault == MB_BUSY) {
    wait_seconds = mb_pace_next_wait(wait_seconds, unit->options.timeout_seconds);
    if (!wait_seconds)
      return -1;
    status = ask_once(unit, range, wait_seconds, reply);
  }
  if (follows_another && (status == 0 || reply->fault == MB_REFUSED))
    mb_pace_learn(&unit->pace, wait_seconds);
  return status;
}

int mb_unit_ask(struct mb_unit *unit, struct range range, struct mb_reply *reply) {
  int retries = unit->status.silent ? 0 : MAX(unit->options.retries, unit->drops_requests);
  double pause_seconds = 0;
  while (ask_until_not_busy(unit, range, pause_seconds, reply) < 0) {
    bool lost = reply->fault == MB_SILENT || reply->fault == MB_GARBLED;
    if (!lost || retries-- == 0)
      return -1;
    /* A gateway may report at once that a hurried unit did not answer. */
    pause_seconds = unit->options.timeout_seconds / 10;
  }
  unit->witness = range.first;
  return 0;
}
