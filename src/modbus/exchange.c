#include "exchange.h"

#include "base/clock.h"

#include <math.h>
#include <modbus.h>
#include <string.h>
#include <sys/param.h>

#define GREETING_END_SECONDS 0.05

enum match { ANSWERS, IS_FOR_ANOTHER, IS_FAULTY };

/* On TCP, 0 and 255 mean "the device at this address", and devices use them loosely. */
static bool is_any_unit(int unit) {
  return unit == 0 || unit == MODBUS_TCP_SLAVE;
}

static bool comes_from(const struct mb_frame *frame, int unit) {
  return frame->unit == unit || is_any_unit(unit) || is_any_unit(frame->unit);
}

static void take_late_tcp(struct mb_line *line, const struct mb_frame *frame) {
  for (size_t i = 0; i < MIN(line->unanswered_count, MB_UNANSWERED); i++) {
    struct mb_unanswered *request = &line->unanswered[i];
    if (request->transaction != frame->transaction || !comes_from(frame, request->unit))
      continue;
    mb_pass_on(&line->listener, request->unit, request->span, frame);
    request->span = MB_NO_SPAN;
  }
}

/* Returns whether the unit owed such a reply. */
static bool take_late_rtu(struct mb_line *line, const struct mb_frame *frame) {
  return mb_rtu_unit_take(&line->rtu_units[frame->unit], frame, &line->listener,
                          clock_monotonic_seconds());
}

static bool may_begin_late_reply(const struct mb_line *line, uint8_t byte) {
  if (line->stream.rtu)
    return !mb_backlog_is_empty(&line->rtu_units[byte].backlog);
  return line->unanswered_count > 0;
}

static int take_late_reply(struct mb_exchange *exchange, struct error *error) {
  struct mb_line *line = exchange->line;
  struct mb_frame frame;
  enum mb_arrival arrival =
      mb_stream_receive(&line->stream, 0, exchange->timing->timeout_seconds, &frame, error);
  if (arrival == MB_GOT_FRAME && line->stream.rtu)
    take_late_rtu(line, &frame);
  else if (arrival == MB_GOT_FRAME)
    take_late_tcp(line, &frame);
  return arrival == MB_GOT_HANG_UP ? -1 : 0;
}

int mb_await_quiet(struct mb_exchange *exchange, double quiet_seconds, struct error *error) {
  struct mb_stream *stream = &exchange->line->stream;
  double give_up_seconds =
      clock_monotonic_seconds() + quiet_seconds + 4 * exchange->timing->timeout_seconds;
  for (bool heard = false;; heard = true) {
    uint8_t byte;
    int count = mb_stream_peek(stream, quiet_seconds, &byte, error);
    if (count <= 0)
      return count < 0 ? -1 : heard;
    if (!may_begin_late_reply(exchange->line, byte))
      mb_stream_skip(stream);
    else if (take_late_reply(exchange, error) < 0)
      return -1;
    if (stream->traffic_seconds > give_up_seconds)
      return error_set(error, "bytes keep arriving unasked; is there a second master?");
  }
}

int mb_await_turn(struct mb_exchange *exchange, double quiet_seconds, struct error *error) {
  struct mb_line *line = exchange->line;
  exchange->reply->fault = MB_SILENT;
  quiet_seconds = fmax(quiet_seconds, exchange->timing->request_delay_seconds);
  quiet_seconds = fmax(quiet_seconds, fmax(line->pause_seconds, line->frame_gap_seconds));
  if (!line->stream.rtu && !quiet_seconds && !line->unanswered_count)
    return 0;
  return mb_await_quiet(exchange, quiet_seconds, error) < 0 ? -1 : 0;
}

static int send_request(struct mb_exchange *exchange, const struct mb_request *request,
                        struct error *error) {
  struct mb_line *line = exchange->line;
  line->pause_seconds = exchange->timing->request_delay_seconds;
  struct mb_frame frame = {.transaction = ++line->transaction,
                           .unit = exchange->unit,
                           .function = request->shape.function,
                           .size = request->size};
  memcpy(frame.data, request->data, request->size);
  if (line->stream.rtu)
    mb_backlog_add(&line->rtu_units[exchange->unit].backlog, request->shape, request->span,
                   clock_monotonic_seconds());
  exchange->reply->requests_sent++;
  return mb_stream_send(&line->stream, &frame, error);
}

/* Each of these puts in `doubt` why a frame does not answer the request. */

static enum match match_tcp(const struct mb_exchange *exchange, struct mb_shape wanted,
                            struct error *doubt) {
  const struct mb_frame *frame = &exchange->frame;
  if (frame->transaction != exchange->line->transaction) {
    error_format(doubt,
                 "the reply has transaction id %d, not %d: the device does not copy the id, or is "
                 "slower than Timeout",
                 frame->transaction, exchange->line->transaction);
    take_late_tcp(exchange->line, frame);
    return IS_FOR_ANOTHER;
  }
  if (!comes_from(frame, exchange->unit)) {
    error_format(doubt, "the reply comes from unit %d", frame->unit);
    return IS_FAULTY;
  }
  return mb_check_fit(frame, wanted, doubt) == 0 ? ANSWERS : IS_FAULTY;
}

static enum match match_rtu(const struct mb_exchange *exchange, struct mb_shape wanted,
                            struct error *doubt) {
  const struct mb_frame *frame = &exchange->frame;
  if (frame->unit != exchange->unit) {
    error_format(doubt, "the only reply comes from unit %d", frame->unit);
    take_late_rtu(exchange->line, frame);
    return IS_FOR_ANOTHER;
  }
  if (mb_check_fit(frame, wanted, doubt) == 0)
    return ANSWERS;
  if (!take_late_rtu(exchange->line, frame))
    return IS_FAULTY;
  error_format(doubt, "the reply is to an earlier request: the device is slower than Timeout");
  return IS_FOR_ANOTHER;
}

/* Where the next TCP frame starts is now unknown. But a new connection would bring the same
 * greeting, so that is read to its end. */
static void recover_tcp(struct mb_exchange *exchange, enum mb_arrival arrival) {
  struct error ignored;
  if (arrival != MB_GOT_TEXT || mb_await_quiet(exchange, GREETING_END_SECONDS, &ignored) < 0)
    mb_port_close(exchange->line->stream.port);
}

static int await_reply(struct mb_exchange *exchange, struct mb_shape wanted, struct error *error) {
  struct mb_line *line = exchange->line;
  bool rtu = line->stream.rtu;
  double timeout_seconds = exchange->timing->timeout_seconds;
  double deadline_seconds = clock_monotonic_seconds() + timeout_seconds;
  struct error doubt;
  line->silences++;
  do {
    enum mb_arrival arrival = mb_stream_receive(&line->stream, deadline_seconds, timeout_seconds,
                                                &exchange->frame, &doubt);
    if (arrival == MB_GOT_NOTHING)
      break;
    enum match match = IS_FAULTY;
    if (arrival == MB_GOT_FRAME)
      match = rtu ? match_rtu(exchange, wanted, &doubt) : match_tcp(exchange, wanted, &doubt);
    line->silences = 0;
    if (match == ANSWERS)
      return 0;
    /* The first fault is the cause; what follows is mostly its remains. */
    if (exchange->reply->fault != MB_GARBLED)
      *error = doubt;
    if (arrival == MB_GOT_HANG_UP)
      return -1;
    if (match == IS_FOR_ANOTHER) {
      exchange->reply->heard_other_reply = true;
      continue;
    }
    exchange->reply->fault = MB_GARBLED;
    /* On RTU this may have been noise, with the real reply still to come. */
    if (!rtu) {
      recover_tcp(exchange, arrival);
      return -1;
    }
  } while (clock_monotonic_seconds() < deadline_seconds);
  if (line->silences)
    error_format(error, "no reply within %g s", timeout_seconds);
  return -1;
}

int mb_exchange(struct mb_exchange *exchange, const struct mb_request *request,
                struct error *error) {
  struct mb_line *line = exchange->line;
  if (send_request(exchange, request, error) < 0)
    return -1;
  if (await_reply(exchange, request->shape, error) == 0)
    return 0;
  if (!line->stream.rtu)
    line->unanswered[line->unanswered_count++ % MB_UNANSWERED] =
        (struct mb_unanswered){line->transaction, exchange->unit, request->span};
  return -1;
}
