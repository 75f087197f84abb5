/* One request on an open line, the wait for a reply that fits it, and the late replies that come
 * before or in place of that. */
#ifndef MODBUS_EXCHANGE_H
#define MODBUS_EXCHANGE_H

#include "rtu_unit.h"
#include "stream.h"

#define MB_UNANSWERED ((size_t)32)

/* A TCP request whose reply may yet come. */
struct mb_unanswered {
  int transaction, unit;
  struct mb_span span;
};

struct mb_line {
  struct mb_stream stream;
  struct mb_listener listener;
  bool serial;
  double frame_gap_seconds; /* the silence that separates serial frames */
  double pause_seconds;     /* what the last request, or connecting, asks for after it */
  int silences;             /* requests in a row to which nothing at all came back */
  uint16_t transaction;
  size_t unanswered_count;                        /* on this connection */
  struct mb_unanswered unanswered[MB_UNANSWERED]; /* the newest of them */
  struct mb_rtu_unit rtu_units[];                 /* RTU only: by id */
};

struct mb_exchange {
  struct mb_line *line;
  int unit;
  const struct mb_request *request; /* the caller's, beside which markers may be sent */
  const struct mb_timing *timing;
  struct mb_reply *reply; /* gets the fault and the number of requests */
  struct mb_frame frame;  /* the reply that fitted */
};

/* Takes in late replies until the line has been quiet for `quiet_seconds`, and returns whether
 * anything came. Fails if it keeps coming. */
int mb_await_quiet(struct mb_exchange *exchange, double quiet_seconds, struct error *error);

/* The same for at least as long as the line needs before a request. Returns 0 or -1. */
int mb_await_turn(struct mb_exchange *exchange, double quiet_seconds, struct error *error);

/* Follows mb_await_turn(). On RTU, the reply that it leaves in `frame` may be a late one, and
 * is for the caller to settle. */
int mb_exchange(struct mb_exchange *exchange, const struct mb_request *request,
                struct error *error);

#endif
