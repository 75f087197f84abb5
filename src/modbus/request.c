#include "request.h"

#include <modbus.h>

struct mb_request mb_read_request(struct mb_span span) {
  int bytes = mb_holds_bits(span.table) ? (span.count + 7) / 8 : 2 * span.count;
  struct mb_request request = {.shape = {span.table, bytes}, .span = span, .size = 4};
  MODBUS_SET_INT16_TO_INT8(request.data, 0, span.address);
  MODBUS_SET_INT16_TO_INT8(request.data, 2, span.count);
  return request;
}

struct mb_request mb_identity_request(enum mb_identity_function function) {
  /* Interface 14, the basic objects, from the first on. */
  struct mb_request request = {.shape = {function, MB_ANY_SIZE}, .data = {14, 1, 0}};
  if (function == MB_READ_IDENTITY)
    request.size = 3;
  return request;
}

bool mb_is_exception(const struct mb_frame *reply) {
  return reply->function & MB_EXCEPTION_FLAG;
}

struct mb_shape mb_shape_of(const struct mb_frame *reply) {
  bool counted = reply->function <= MB_INPUT_REGISTERS;
  return (struct mb_shape){reply->function & ~MB_EXCEPTION_FLAG,
                           counted ? reply->data[0] : MB_ANY_SIZE};
}

int mb_check_fit(const struct mb_frame *reply, struct mb_shape wanted, struct error *error) {
  struct mb_shape shape = mb_shape_of(reply);
  if (shape.function != wanted.function)
    return error_set(error, "the reply is for function %d", shape.function);
  if (shape.size == MB_ANY_SIZE)
    return 0;
  if (shape.size != wanted.size)
    return error_set(error, "the reply holds %d bytes, not %d", shape.size, wanted.size);
  if (reply->size != 1 + shape.size)
    return error_set(error, "the reply's header gives a wrong length");
  return 0;
}

bool mb_fits(const struct mb_frame *reply, struct mb_shape wanted) {
  struct error misfit;
  return mb_check_fit(reply, wanted, &misfit) == 0;
}

void mb_pass_on(const struct mb_listener *listener, int unit, struct mb_span span,
                const struct mb_frame *reply) {
  bool has_data =
      span.count && !mb_is_exception(reply) && mb_fits(reply, mb_read_request(span).shape);
  if (has_data && listener->on_late_reply)
    listener->on_late_reply(listener->context, unit, span, reply->data + 1);
}
