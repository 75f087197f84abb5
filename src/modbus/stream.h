/* Cuts a port's bytes into frames, and leaves out an RS-485 adapter's echo of the request. */
#ifndef MODBUS_STREAM_H
#define MODBUS_STREAM_H

#include "frame.h"

struct mb_stream {
  struct mb_port *port;
  bool rtu;
  double longest_frame_seconds; /* on a serial line; else 0 */
  double traffic_seconds;       /* when a byte last passed */
  int input_size, echo_size;
  uint8_t input[2 * MB_MAX_FRAME];
  uint8_t request[MB_MAX_FRAME]; /* its first `echo_size` bytes may yet come back */
};

enum mb_arrival {
  MB_GOT_FRAME,
  MB_GOT_NOTHING,
  MB_GOT_TEXT,    /* such as a greeting */
  MB_GOT_RUBBISH, /* any other bytes that are no sound frame */
  MB_GOT_HANG_UP, /* the port is now closed */
};

int mb_stream_open(struct mb_stream *stream, double timeout_seconds, struct error *error);

/* Returns 1 and shows the next byte, or 0 once none has passed for `quiet_seconds`. */
int mb_stream_peek(struct mb_stream *stream, double quiet_seconds, uint8_t *byte,
                   struct error *error);
/* Discards the byte that was shown. */
void mb_stream_skip(struct mb_stream *stream);

int mb_stream_send(struct mb_stream *stream, const struct mb_frame *request, struct error *error);

/* A frame must begin by the deadline, and then has `timeout_seconds` to end. Fills `error` unless
 * it got a frame or nothing. */
enum mb_arrival mb_stream_receive(struct mb_stream *stream, double deadline_seconds,
                                  double timeout_seconds, struct mb_frame *frame,
                                  struct error *error);

#endif
