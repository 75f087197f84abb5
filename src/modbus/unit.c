/* Functions that talk to the device return -1 when the poll cannot go on; a value that merely
 * could not be read stays unsettled. */
#include "unit_state.h"

#include <math.h>
#include <stdio.h>

static int fetch(struct mb_unit *unit, struct range range);

static bool is_single(struct range range) {
  return range.end == range.first + 1;
}

static void note_failure(struct mb_unit *unit, struct range range, enum mb_fault fault) {
  char text[48];
  if (*unit->status.failure.message)
    return;
  unit->status.failure = unit->error;
  if (fault != MB_UNREACHABLE)
    error_format_prefix(&unit->status.failure, "%s", mb_span_describe(cover(unit, range), text));
}

static void choose_next_witness(struct mb_unit *unit) {
  size_t last = unit->witness;
  do
    unit->witness = (unit->witness + 1) % unit->count;
  while (unit->items[unit->witness].refusals && unit->witness != last);
}

/* Asks for one value to see whether the device is there. Some devices ignore a request for an
 * address that they lack, so a witness that fails gives way to the next. */
static int probe(struct mb_unit *unit) {
  struct mb_reply reply;
  struct range witness = alone(unit->witness);
  bool there = mb_unit_ask(unit, witness, &reply) == 0 || reply.fault == MB_REFUSED;
  unit->status.silent = !there && reply.fault != MB_UNREACHABLE;
  if (there)
    return 0;
  note_failure(unit, witness, reply.fault);
  if (!reply.withheld)
    choose_next_witness(unit);
  return -1;
}

static void refuse(struct mb_unit *unit, size_t index, const struct error *cause) {
  struct item *item = &unit->items[index];
  snprintf(item->refusal, sizeof item->refusal, "%s", cause->message);
  item->retry_seconds =
      unit->now_seconds + fmin(ldexp(1, item->refusals) - 1, MB_MAX_BACKOFF_SECONDS);
  item->refusals += item->refusals < 8;
  unit->lessons++;
}

/* Only the deepest split is kept: it lies where the device draws its line. */
static int bisect(struct mb_unit *unit, struct range range) {
  size_t middle = (range.first + range.end) / 2;
  unsigned lessons = unit->lessons;
  if (fetch(unit, (struct range){range.first, middle}) < 0 ||
      fetch(unit, (struct range){middle, range.end}) < 0)
    return -1;
  if (unit->lessons == lessons) {
    unit->items[middle].cut = true;
    unit->lessons++;
  }
  return 0;
}

static void set_cuts(struct mb_unit *unit, struct range range, bool cut) {
  for (size_t i = range.first; i < range.end; i++)
    unit->items[i].cut = cut;
}

/* Reads each item alone, now and from now on, unless one of them turns out to be the cause. */
static int separate(struct mb_unit *unit, struct range range) {
  unsigned lessons = unit->lessons;
  set_cuts(unit, range, true);
  for (size_t i = range.first; i < range.end; i++)
    unit->items[i].settled = false;
  for (size_t i = range.first; i < range.end; i++)
    if (fetch(unit, alone(i)) < 0)
      return -1;
  if (unit->lessons++ != lessons)
    set_cuts(unit, (struct range){range.first + 1, range.end}, false);
  return 0;
}

/* Marks the range, and returns whether it was marked before. */
static bool stalls_again(struct mb_unit *unit, struct range range) {
  bool again = false;
  for (size_t i = range.first; i < range.end; i++) {
    again |= unit->items[i].stalled;
    unit->items[i].stalled = true;
  }
  return again;
}

/* The device is there, but keeps failing this request: that is its way of refusing. Bisecting
 * would cost a long wait at every step. */
static int set_apart(struct mb_unit *unit, struct range range, const struct error *cause) {
  if (!is_single(range))
    return separate(unit, range);
  refuse(unit, range.first, cause);
  return 0;
}

/* The first time, it is taken for a lost frame or a dead device. Some devices drop every request
 * that comes too soon after another, so from now on this one gets a second try at each. */
static int handle_no_answer(struct mb_unit *unit, struct range range, enum mb_fault fault) {
  unit->drops_requests = true;
  if (!stalls_again(unit, range)) {
    note_failure(unit, range, fault);
    unit->status.silent = fault == MB_SILENT;
    return unit->status.silent ? -1 : 0;
  }
  struct error cause = unit->error;
  return probe(unit) < 0 ? -1 : set_apart(unit, range, &cause);
}

/* The request has outlasted every wait. A device that stays busy for all others too counts as
 * silent, so that it does not hold up the line once for each of them. */
static int handle_busy(struct mb_unit *unit, struct range range) {
  struct error cause = unit->error;
  if (unit->witness == range.first && is_single(range))
    choose_next_witness(unit);
  if (probe(unit) < 0)
    return -1;
  return stalls_again(unit, range) ? set_apart(unit, range, &cause) : fetch(unit, range);
}

static int handle_fault(struct mb_unit *unit, struct range range, enum mb_fault fault) {
  if (fault == MB_SILENT || fault == MB_GARBLED)
    return handle_no_answer(unit, range, fault);
  if (fault == MB_BUSY)
    return handle_busy(unit, range);
  if (fault == MB_UNREACHABLE) {
    note_failure(unit, range, fault);
    return -1;
  }
  if (!is_single(range))
    return bisect(unit, range);
  refuse(unit, range.first, &unit->error);
  return 0;
}

static int check_zeros(struct mb_unit *unit, struct range range) {
  for (size_t i = range.first; i < range.end; i++) {
    if (unit->items[i].settled)
      continue;
    enum mb_fault fault;
    enum mb_zero_check check = mb_unit_check_zero(unit, range, i, &fault);
    if (check == MB_ZERO_FALSE) {
      unit->status.gave_false_zero = true;
      return separate(unit, range);
    }
    if (check == MB_ZERO_UNREAD && handle_fault(unit, alone(i), fault) < 0)
      return -1;
  }
  return 0;
}

static int fetch(struct mb_unit *unit, struct range range) {
  struct mb_reply reply;
  if (mb_unit_ask(unit, range, &reply) < 0)
    return handle_fault(unit, range, reply.fault);
  mb_unit_store(unit, range, &reply);
  int status = check_zeros(unit, range);
  /* An item that was set apart keeps its mark, so that relearning costs no poll. */
  for (struct item *item = unit->items + range.first; item < unit->items + range.end; item++)
    if (item->settled && !(is_single(range) && item->cut))
      item->stalled = false;
  return status;
}

/* The items from `first` on that nothing learned keeps apart. */
static struct range next_run(const struct mb_unit *unit, size_t first) {
  struct range run = alone(first);
  while (run.end < unit->count && !unit->items[first].refusals && !unit->items[run.end].refusals &&
         !unit->items[run.end].cut)
    run.end++;
  return run;
}

static int fetch_all(struct mb_unit *unit) {
  for (struct range run = {0, 0}; run.end < unit->count;) {
    run = next_run(unit, run.end);
    const struct item *item = &unit->items[run.first];
    if (item->refusals && unit->now_seconds < item->retry_seconds)
      continue;
    for (size_t first = run.first, taken; first < run.end; first += taken) {
      taken = mb_plan_next(unit->spans + first, run.end - first, unit->options.limits);
      if (fetch(unit, (struct range){first, first + taken}) < 0)
        return -1;
    }
  }
  return 0;
}

static void begin_poll(struct mb_unit *unit, double now_seconds) {
  bool relearn = now_seconds >= unit->relearn_seconds;
  if (relearn)
    unit->relearn_seconds = now_seconds + MB_RELEARN_SECONDS;
  unit->now_seconds = now_seconds;
  unit->asked_in_this_poll = false;
  *unit->status.failure.message = '\0';
  for (struct item *item = unit->items; item < unit->items + unit->count; item++) {
    item->settled = false;
    if (relearn) {
      item->cut = false;
      item->refusals = 0;
    }
    /* What comes back after an outage may be another device. */
    if (!unit->status.up)
      item->proven_until_seconds = 0;
  }
}

const struct mb_status *mb_unit_poll(struct mb_unit *unit, double now_seconds) {
  begin_poll(unit, now_seconds);
  if (!unit->status.silent || probe(unit) == 0)
    fetch_all(unit);
  unit->status.up = mb_unit_close_readings(unit);
  return &unit->status;
}
