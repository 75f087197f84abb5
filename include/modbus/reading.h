/* A value that is wanted from a device, and what a poll found for it. */
#ifndef MODBUS_READING_H
#define MODBUS_READING_H

#include "modbus/plan.h"
#include "modbus/value.h"

struct mb_value {
  struct mb_format format;
  struct mb_span span;
  bool is_flag; /* on or off, like an alarm: that it was on is news however late it comes */
};

struct mb_reading {
  bool valid; /* in the last poll */
  uint16_t words[MB_MAX_WORDS];
  const char *refusal; /* why the device does not give this value, or "" */
};

#endif
