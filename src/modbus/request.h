/* The requests that a line sends, and the replies that fit them. Pure. */
#ifndef MODBUS_REQUEST_H
#define MODBUS_REQUEST_H

#include "backlog.h"
#include "frame.h"

struct mb_request {
  struct mb_shape shape; /* of its reply */
  struct mb_span span;   /* or MB_NO_SPAN */
  int size;
  uint8_t data[4];
};

struct mb_request mb_read_request(struct mb_span span);
struct mb_request mb_identity_request(enum mb_identity_function function);

bool mb_is_exception(const struct mb_frame *reply);
struct mb_shape mb_shape_of(const struct mb_frame *reply);

/* An exception fits every request of its function. */
int mb_check_fit(const struct mb_frame *reply, struct mb_shape wanted, struct error *error);
bool mb_fits(const struct mb_frame *reply, struct mb_shape wanted);

struct mb_listener {
  mb_late_reply_fn *on_late_reply; /* or NULL */
  void *context;
};

/* Hands the listener the reply to a read of `span`, unless it has no data for that. */
void mb_pass_on(const struct mb_listener *listener, int unit, struct mb_span span,
                const struct mb_frame *reply);

#endif
