#include "stream.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

int mb_stream_open(struct mb_stream *stream, double timeout_seconds, struct error *error) {
  if (mb_port_open(stream->port, timeout_seconds, error) < 0)
    return -1;
  stream->input_size = 0;
  stream->traffic_seconds = clock_monotonic_seconds();
  return 0;
}

static int read_more(struct mb_stream *stream, double deadline_seconds, struct error *error) {
  int count = mb_port_read(stream->port, stream->input + stream->input_size,
                           sizeof stream->input - stream->input_size, deadline_seconds, error);
  if (count > 0) {
    stream->input_size += count;
    stream->traffic_seconds = clock_monotonic_seconds();
  }
  return count;
}

static void consume(struct mb_stream *stream, int count) {
  stream->input_size -= count;
  memmove(stream->input, stream->input + count, stream->input_size);
}

int mb_stream_peek(struct mb_stream *stream, double quiet_seconds, uint8_t *byte,
                   struct error *error) {
  if (!stream->input_size) {
    int count = read_more(stream, stream->traffic_seconds + quiet_seconds, error);
    if (count <= 0)
      return count;
  }
  *byte = stream->input[0];
  return 1;
}

void mb_stream_skip(struct mb_stream *stream) {
  consume(stream, 1);
}

int mb_stream_send(struct mb_stream *stream, const struct mb_frame *request, struct error *error) {
  int length = mb_frame_encode(request, stream->rtu, stream->request);
  stream->echo_size = stream->rtu ? length : 0;
  stream->traffic_seconds = clock_monotonic_seconds();
  return mb_port_send(stream->port, stream->request, length, error);
}

static bool is_text(const uint8_t *bytes, int count) {
  for (int i = 0; i < count; i++)
    if (bytes[i] > '~' || !(isprint(bytes[i]) || isspace(bytes[i])))
      return false;
  return true;
}

/* Says what came in place of a frame, and discards it. */
static enum mb_arrival reject_input(struct mb_stream *stream, struct error *error) {
  const uint8_t *bytes = stream->input;
  int count = stream->input_size;
  char shown[64] = "";
  stream->input_size = 0;
  if (is_text(bytes, MIN(count, 4))) {
    memcpy(shown, bytes, MIN(count, (int)sizeof shown - 1));
    text_make_printable(shown);
    error_format(error,
                 "the device sent a greeting or other text, not Modbus: \"%s\"; check the port, "
                 "or turn the greeting off",
                 shown);
    return MB_GOT_TEXT;
  }
  for (int i = 0; i < MIN(count, 12); i++)
    TEXT_APPEND(shown, " ", "%02X", bytes[i]);
  struct mb_frame frame;
  int length = mb_frame_length(bytes, count, true);
  if (!stream->rtu && length > 0 && length <= count && mb_frame_decode(bytes, length, true, &frame))
    error_format(error, "the reply is an RTU frame; set Framing \"RTU\"");
  else
    error_format(error, "the device sent bytes that begin no Modbus reply: %s", shown);
  return MB_GOT_RUBBISH;
}

static enum mb_arrival take_frame(struct mb_stream *stream, int length, struct mb_frame *frame,
                                  struct error *error) {
  bool sound = mb_frame_decode(stream->input, length, stream->rtu, frame);
  consume(stream, length);
  if (sound)
    return MB_GOT_FRAME;
  error_format(error, "the reply has a wrong checksum");
  return MB_GOT_RUBBISH;
}

/* Drops a whole echo. Returns true while the input could still become one: some of an echo's
 * beginnings would pass for a reply. */
static bool skip_echo(struct mb_stream *stream) {
  int compared = MIN(stream->input_size, stream->echo_size);
  if (!compared || memcmp(stream->input, stream->request, compared) != 0)
    return false;
  if (compared < stream->echo_size)
    return true;
  consume(stream, compared);
  stream->echo_size = 0;
  return false;
}

enum mb_arrival mb_stream_receive(struct mb_stream *stream, double deadline_seconds,
                                  double timeout_seconds, struct mb_frame *frame,
                                  struct error *error) {
  double end_seconds = 0; /* by which the frame that has begun must be whole */
  for (;;) {
    bool may_be_echo = skip_echo(stream);
    int length = may_be_echo ? 0 : mb_frame_length(stream->input, stream->input_size, stream->rtu);
    if (length < 0)
      return reject_input(stream, error);
    if (length > 0 && length <= stream->input_size)
      return take_frame(stream, length, frame, error);

    if (!stream->input_size)
      end_seconds = 0;
    else if (!end_seconds)
      end_seconds = clock_monotonic_seconds() + timeout_seconds + stream->longest_frame_seconds;
    int count = read_more(stream, end_seconds ? end_seconds : deadline_seconds, error);
    if (count < 0)
      return MB_GOT_HANG_UP;
    if (count > 0)
      continue;
    if (!stream->input_size)
      return MB_GOT_NOTHING;
    if (!may_be_echo)
      break;
    stream->echo_size = 0;
  }
  stream->input_size = 0;
  error_format(error, "the reply was cut short");
  return MB_GOT_RUBBISH;
}
