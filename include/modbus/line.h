/* Requests and their replies on one connection, which is opened when needed. A reply is passed on
 * only if it belongs to the request. One thread uses a line. */
#ifndef MODBUS_LINE_H
#define MODBUS_LINE_H

#include "modbus/plan.h"
#include "modbus/port.h"

struct mb_timing {
  double timeout_seconds;       /* for a connection, and for a reply to begin */
  double request_delay_seconds; /* of quiet before and after each request */
  double connect_delay_seconds;
  double wait_seconds; /* of quiet before this request only */
};

enum mb_fault {
  MB_UNREACHABLE, /* no connection could be made */
  MB_SILENT,      /* no reply, or a gateway's word that there was none */
  MB_GARBLED,     /* a reply that is corrupt or does not fit the request */
  MB_BUSY,        /* an exception that asks for patience */
  MB_REFUSED,     /* any other exception */
};

struct mb_reply {
  int requests_sent;
  enum mb_fault fault;    /* after a failure */
  bool heard_other_reply; /* in place of the right one */
  bool withheld; /* the request was not sent, since its reply could not be told from a late one */
  int size;
  uint8_t data[256]; /* after a success, as on the wire */
};

struct mb_line;

/* Gets the data of every other reply whose request is known: one that came after its time-out, or
 * to a read that the line repeated of its own accord. It is called during any request. */
typedef void mb_late_reply_fn(void *context, int unit, struct mb_span span, const uint8_t data[]);

/* `port` must outlive the line; `on_late_reply` may be NULL. The caller frees the line with free().
 */
struct mb_line *mb_line_new(struct mb_port *port, const struct mb_endpoint *endpoint,
                            mb_late_reply_fn *on_late_reply, void *context, struct error *error);

int mb_line_read(struct mb_line *line, int unit, struct mb_span span,
                 const struct mb_timing *timing, struct mb_reply *reply, struct error *error);

/* Neither changes anything on the device. */
enum mb_identity_function { MB_REPORT_SERVER_ID = 17, MB_READ_IDENTITY = 43 };

int mb_line_identify(struct mb_line *line, int unit, enum mb_identity_function function,
                     const struct mb_timing *timing, struct mb_reply *reply, struct error *error);

#endif
