/* After a request has gone unanswered, a later reply of the same shape may be the late one. A
 * "marker" ends the doubt: a request whose reply has another shape, and can only come after all
 * earlier ones. It goes before any read of other registers with that shape, since a reply that
 * could belong to either would be lost, along with any alarm that reading it has cleared. */
#include "rtu.h"

#include "base/clock.h"

#include <math.h>

/* None reads a register that the caller has not. An exception serves as well as data, but some
 * units ignore what they lack: hence the kinds. */
enum marker_kind { EARLIER_READ, SERVER_ID, IDENTITY, MARKER_KINDS };
#define MAX_MARKERS (4 * MARKER_KINDS) /* for one request */

/* The silence after which no reply is expected; and the same once that has shown a unit to ignore
 * markers, and not just to be behind. */
#define FIRST_PATIENCE_TIMEOUTS 10
#define LATER_PATIENCE_TIMEOUTS 2

static struct mb_rtu_unit *unit_of(const struct mb_exchange *exchange) {
  return &exchange->line->rtu_units[exchange->unit];
}

static double patience_seconds(const struct mb_exchange *exchange) {
  bool known = unit_of(exchange)->habit == MB_IGNORES_MARKERS;
  return (known ? LATER_PATIENCE_TIMEOUTS : FIRST_PATIENCE_TIMEOUTS) *
         exchange->timing->timeout_seconds;
}

/* Devices drop requests that follow too closely, which may be what began the doubt. */
static int await_unhurried_turn(struct mb_exchange *exchange, struct error *error) {
  return mb_await_turn(exchange, exchange->timing->timeout_seconds / 10, error);
}

static int fail_in_doubt(struct mb_exchange *exchange, struct error *error) {
  exchange->reply->fault = MB_SILENT;
  return error_set(error, "the reply may be a late one to an earlier request; if this goes on, "
                          "raise Timeout");
}

static struct mb_owed owed_like(const struct mb_exchange *exchange,
                                const struct mb_request *request) {
  return mb_backlog_owed(&unit_of(exchange)->backlog, request->shape);
}

/* Whether the unit owes a reply with other registers that would pass for this request's. One that
 * is held counts too, since this request's reply would be taken as evidence about it. */
static bool has_rival(const struct mb_exchange *exchange, const struct mb_request *request) {
  struct mb_owed owed = owed_like(exchange, request);
  return owed.count &&
         (unit_of(exchange)->is_holding || mb_span_compare(&owed.span, &request->span) != 0);
}

static bool look_alike(struct mb_shape one, struct mb_shape other) {
  return one.function == other.function && one.size == other.size;
}

static void remember_answer(struct mb_rtu_unit *unit, const struct mb_request *request) {
  if (!look_alike(mb_read_request(unit->answered[0]).shape, request->shape))
    unit->answered[1] = unit->answered[0];
  unit->answered[0] = request->span;
}

static bool can_mark(const struct mb_exchange *exchange, const struct mb_request *marker) {
  return !look_alike(marker->shape, exchange->request->shape) &&
         !(marker->span.count && has_rival(exchange, marker));
}

static struct mb_request marker_of_kind(const struct mb_exchange *exchange, enum marker_kind kind) {
  for (int i = 0; kind == EARLIER_READ && i < 2; i++) {
    struct mb_request read = mb_read_request(unit_of(exchange)->answered[i]);
    if (read.span.count && can_mark(exchange, &read))
      return read;
  }
  struct mb_request server_id = mb_identity_request(MB_REPORT_SERVER_ID);
  struct mb_request identity = mb_identity_request(MB_READ_IDENTITY);
  bool takes_identity =
      kind == IDENTITY ? can_mark(exchange, &identity) : !can_mark(exchange, &server_id);
  return takes_identity ? identity : server_id;
}

static void send_marker(struct mb_exchange *exchange, struct error *error) {
  struct mb_rtu_unit *unit = unit_of(exchange);
  if (await_unhurried_turn(exchange, error) < 0)
    return;
  struct mb_request marker = marker_of_kind(exchange, unit->marker_kind);
  unit->unheard_markers++;
  if (mb_exchange(exchange, &marker, error) == 0) {
    unit->habit = MB_ANSWERS_MARKERS;
    mb_rtu_unit_take(unit, &exchange->frame, &exchange->line->listener, clock_monotonic_seconds());
  }
  if (owed_like(exchange, exchange->request).count)
    unit->marker_kind = (unit->marker_kind + 1) % MARKER_KINDS;
}

/* Sends markers until the unit owes nothing like the request, or `most_ignored` in a row have
 * met with silence. Returns how many had. */
static int send_markers(struct mb_exchange *exchange, int most_ignored, struct error *error) {
  int ignored = 0;
  for (int sent = 0; sent < MAX_MARKERS && ignored < most_ignored; sent++) {
    if (!owed_like(exchange, exchange->request).count)
      return 0;
    send_marker(exchange, error);
    ignored = unit_of(exchange)->unheard_markers ? ignored + 1 : 0;
    if (!mb_port_is_open(exchange->line->stream.port))
      return -1;
  }
  return ignored;
}

/* The unit can hold only one reply, so giving up on one rival starts the wait anew for all. */
static bool is_overdue(const struct mb_exchange *exchange) {
  const struct mb_rtu_unit *unit = unit_of(exchange);
  double since_seconds = fmax(unit->heard_seconds, unit->gave_up_seconds);
  since_seconds = fmax(since_seconds, owed_like(exchange, exchange->request).sent_seconds);
  return clock_monotonic_seconds() >= since_seconds + patience_seconds(exchange);
}

/* A unit that is silent to markers may be dead, or may ignore them. Only the request itself can
 * tell, so that goes out once the rival's reply is overdue. More markers than one of each kind
 * would only pile up, and each would take a reply to settle. */
static int get_past_rival(struct mb_exchange *exchange, struct error *error) {
  struct mb_rtu_unit *unit = unit_of(exchange);
  if (unit->unheard_markers < MARKER_KINDS && send_markers(exchange, 1, error) < 0)
    return -1;
  if (!has_rival(exchange, exchange->request))
    return await_unhurried_turn(exchange, error);
  if (is_overdue(exchange)) {
    unit->gave_up_seconds = clock_monotonic_seconds();
    mb_rtu_unit_release(unit, &exchange->line->listener);
    return await_unhurried_turn(exchange, error);
  }
  if (!unit->unheard_markers)
    return fail_in_doubt(exchange, error);
  exchange->reply->fault = MB_SILENT;
  return error_set(error, "no reply within %g s", exchange->timing->timeout_seconds);
}

/* For a unit that has just sent a reply. If it answers no kind of marker, it can only prove by
 * silence that it owes no other. */
static int clear_backlog(struct mb_exchange *exchange, struct error *error) {
  struct mb_rtu_unit *unit = unit_of(exchange);
  int most_ignored = unit->habit == MB_IGNORES_MARKERS ? 1 : MARKER_KINDS;
  int ignored = send_markers(exchange, most_ignored, error);
  if (ignored < 0)
    return -1;
  if (!owed_like(exchange, exchange->request).count)
    return 0;
  if (ignored < most_ignored || mb_await_quiet(exchange, patience_seconds(exchange), error) < 0)
    return fail_in_doubt(exchange, error);
  unit->backlog = (struct mb_backlog){0};
  mb_rtu_unit_release(unit, &exchange->line->listener);
  return 0;
}

/* Settles the reply in hand, and returns whether it can only be the request's own. */
static bool take_reply(struct mb_exchange *exchange) {
  return mb_rtu_unit_take_own(unit_of(exchange), &exchange->frame, &exchange->line->listener,
                              clock_monotonic_seconds());
}

/* The reply in hand may be old, and so counts as a late one. The request is sent again once the
 * doubt has ended. */
static int ask_again(struct mb_exchange *exchange, struct error *error) {
  struct mb_rtu_unit *unit = unit_of(exchange);
  if (clear_backlog(exchange, error) < 0 || await_unhurried_turn(exchange, error) < 0 ||
      mb_exchange(exchange, exchange->request, error) < 0)
    return -1;
  /* It has answered before and after the markers, so it was not just away. */
  if (unit->habit == MB_HABIT_UNKNOWN && unit->unheard_markers >= MARKER_KINDS)
    unit->habit = MB_IGNORES_MARKERS;
  return take_reply(exchange) ? 0 : fail_in_doubt(exchange, error);
}

int mb_rtu_ask(struct mb_exchange *exchange, struct error *error) {
  const struct mb_request *request = exchange->request;
  struct mb_rtu_unit *unit = unit_of(exchange);
  if (has_rival(exchange, request) && get_past_rival(exchange, error) < 0) {
    exchange->reply->withheld = true;
    return -1;
  }
  if (mb_exchange(exchange, request, error) < 0)
    return -1;
  if (!take_reply(exchange) && ask_again(exchange, error) < 0)
    return -1;
  if (request->span.count && !mb_is_exception(&exchange->frame))
    remember_answer(unit, request);
  return 0;
}
