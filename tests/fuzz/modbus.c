/* Input: a byte each for the framing, the table and the count of a request, and then all that the
 * device sends before it hangs up. Data may come only from a frame that answers the request. */
#include "fuzz.h"
#include "modbus/line.h"

#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define UNIT 1
#define HEAD_BYTES 3
#define TCP_HEADER 6

static struct {
  pthread_t thread;
  int fd;
  const uint8_t *reply;
  size_t size;
} device;

static void *serve(void *unused) {
  char request[64];
  REQUIRE(recv(device.fd, request, sizeof request, 0) > 0);
  send(device.fd, device.reply, device.size, MSG_NOSIGNAL);
  close(device.fd);
  return unused;
}

/* Real connections at this rate would use up the machine's ports. */
int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t length) {
  (void)address, (void)length;
  int ends[2];
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && dup2(ends[0], fd) == fd);
  close(ends[0]);
  device.fd = ends[1];
  REQUIRE(pthread_create(&device.thread, NULL, serve, NULL) == 0);
  return 0;
}

static bool has_checksum(const uint8_t *frame, size_t size) {
  unsigned crc = 0xffff;
  for (size_t i = 0; i < size; i++) {
    crc ^= frame[i];
    for (int bit = 0; bit < 8; bit++)
      crc = crc >> 1 ^ (crc & 1 ? 0xa001 : 0);
  }
  return crc == 0;
}

static bool was_sent(bool rtu, struct mb_span span, const uint8_t *data) {
  size_t bytes = mb_holds_bits(span.table) ? (span.count + 7) / 8 : 2 * span.count;
  size_t size = 3 + bytes + (rtu ? 2 : TCP_HEADER);
  const uint8_t header[TCP_HEADER] = {0, 1, 0, 0, 0, 3 + bytes};
  for (size_t start = 0; start + size <= device.size; start++) {
    const uint8_t *frame = device.reply + start, *body = rtu ? frame : frame + TCP_HEADER;
    bool from_unit = body[0] == UNIT || (!rtu && (body[0] == 0 || body[0] == 255));
    if (from_unit && body[1] == span.table && body[2] == bytes && !memcmp(body + 3, data, bytes) &&
        (rtu ? has_checksum(frame, size) : !memcmp(frame, header, TCP_HEADER)))
      return true;
  }
  return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < HEAD_BYTES)
    return 0;
  bool rtu = data[0] & 1;
  const struct mb_endpoint endpoint = {
      .transport = rtu ? MB_RTU_OVER_TCP : MB_TCP, .address = "127.0.0.1", .port = 502};
  const struct mb_span span = {MB_COILS + data[1] % 4, 0, 1 + data[2] % MB_MAX_REGISTERS};
  device.reply = data + HEAD_BYTES;
  device.size = size - HEAD_BYTES;

  struct error error = {""};
  struct mb_reply reply;
  struct mb_port *port = mb_port_new(&endpoint, &error);
  struct mb_line *line = mb_line_new(port, &endpoint, NULL, NULL, &error);
  if (mb_line_read(line, UNIT, span, &(struct mb_timing){.timeout_seconds = 60}, &reply, &error))
    REQUIRE(*error.message && reply.fault != MB_UNREACHABLE);
  else
    REQUIRE(was_sent(rtu, span, reply.data));
  free(line);
  mb_port_free(port);
  pthread_join(device.thread, NULL);
  return 0;
}
