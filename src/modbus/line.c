#include "exchange.h"
#include "rtu.h"

#include <math.h>
#include <modbus.h>
#include <stdlib.h>
#include <string.h>

#define UNIT_IDS 256

struct mb_line *mb_line_new(struct mb_port *port, const struct mb_endpoint *endpoint,
                            mb_late_reply_fn *on_late_reply, void *context, struct error *error) {
  bool rtu = endpoint->transport != MB_TCP;
  struct mb_line *line = calloc(1, sizeof *line + (rtu ? UNIT_IDS * sizeof *line->rtu_units : 0));
  if (!line) {
    (void)error_no_memory(error);
    return NULL;
  }
  line->listener = (struct mb_listener){on_late_reply, context};
  line->stream.port = port;
  line->stream.rtu = rtu;
  line->serial = endpoint->transport == MB_SERIAL;
  if (line->serial) {
    /* Three and a half characters of 11 bits, and no less than 1.75 ms, says the specification. */
    line->frame_gap_seconds = fmax(3.5 * 11 / endpoint->baud, 1.75e-3);
    line->stream.longest_frame_seconds = MB_MAX_FRAME * 12.0 / endpoint->baud;
  }
  return line;
}

/* TCP takes minutes to notice a dead peer, and the name may have moved meanwhile. This waits for
 * the next request, since a late reply may yet bring an alarm. A serial port stays open, and so
 * locked. */
static void close_if_silent(struct mb_exchange *exchange) {
  struct mb_line *line = exchange->line;
  if (line->silences < 2 || line->serial || !mb_port_is_open(line->stream.port))
    return;
  struct error ignored;
  mb_await_quiet(exchange, 0, &ignored);
  mb_port_close(line->stream.port);
}

static int connect_and_ask(struct mb_exchange *exchange, struct error *error) {
  struct mb_line *line = exchange->line;
  if (!mb_port_is_open(line->stream.port)) {
    exchange->reply->fault = MB_UNREACHABLE;
    if (mb_stream_open(&line->stream, exchange->timing->timeout_seconds, error) < 0)
      return -1;
    line->pause_seconds = exchange->timing->connect_delay_seconds;
    line->silences = 0;
    line->unanswered_count = 0;
  }
  if (mb_await_turn(exchange, exchange->timing->wait_seconds, error) < 0)
    return -1;
  if (line->stream.rtu)
    return mb_rtu_ask(exchange, error);
  return mb_exchange(exchange, exchange->request, error);
}

static int fail_with_exception(int code, struct mb_reply *reply, struct error *error) {
  if (code == MODBUS_EXCEPTION_GATEWAY_PATH || code == MODBUS_EXCEPTION_GATEWAY_TARGET)
    reply->fault = MB_SILENT;
  else if (code == MODBUS_EXCEPTION_ACKNOWLEDGE || code == MODBUS_EXCEPTION_SLAVE_OR_SERVER_BUSY)
    reply->fault = MB_BUSY;
  else
    reply->fault = MB_REFUSED;
  bool known = code > 0 && code < MODBUS_EXCEPTION_MAX && code != MODBUS_EXCEPTION_NOT_DEFINED;
  return error_set(error, "exception %d (%s)", code,
                   known ? modbus_strerror(MODBUS_ENOBASE + code) : "not a standard one");
}

static int ask(struct mb_line *line, int unit, const struct mb_request *request,
               const struct mb_timing *timing, struct mb_reply *reply, struct error *error) {
  struct mb_exchange exchange = {
      .line = line, .unit = unit, .request = request, .timing = timing, .reply = reply};
  struct mb_port *port = line->stream.port;
  reply->requests_sent = 0;
  reply->heard_other_reply = false;
  reply->withheld = false;

  close_if_silent(&exchange);
  bool reused = mb_port_is_open(port);
  int status = connect_and_ask(&exchange, error);
  /* Devices close idle connections, which shows only now and is no fault. */
  if (status < 0 && reused && reply->fault == MB_SILENT && !mb_port_is_open(port))
    status = connect_and_ask(&exchange, error);
  if (status < 0)
    return -1;

  const struct mb_frame *frame = &exchange.frame;
  if (mb_is_exception(frame))
    return fail_with_exception(frame->data[0], reply, error);
  int count_size = frame->function == MB_READ_IDENTITY ? 0 : 1;
  reply->size = frame->size - count_size;
  memcpy(reply->data, frame->data + count_size, reply->size);
  return 0;
}

int mb_line_read(struct mb_line *line, int unit, struct mb_span span,
                 const struct mb_timing *timing, struct mb_reply *reply, struct error *error) {
  struct mb_request request = mb_read_request(span);
  return ask(line, unit, &request, timing, reply, error);
}

int mb_line_identify(struct mb_line *line, int unit, enum mb_identity_function function,
                     const struct mb_timing *timing, struct mb_reply *reply, struct error *error) {
  struct mb_request request = mb_identity_request(function);
  return ask(line, unit, &request, timing, reply, error);
}
