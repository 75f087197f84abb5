/* The units that share one connection, and the thread that polls them in turn. Only
 * mb_member_wait() waits for a device. Any thread may make these calls. */
#ifndef MODBUS_BUS_H
#define MODBUS_BUS_H

#include "modbus/unit.h"

struct mb_report {
  const struct mb_unit *unit; /* NULL if this only repeats that the unit is down */
  struct mb_status status;
  double poll_seconds;
};

/* Runs with the bus locked, so never twice at once, and must not call the bus. */
typedef void mb_report_fn(void *context, const struct mb_report *report);

struct mb_member_options {
  int id;
  double interval_seconds;
  struct mb_timing timing;
  struct mb_limits limits;
  int retries;
  bool trust_zeros;
};

#define MB_MEMBER_DEFAULTS                                                                         \
  { .timing.timeout_seconds = 1, .limits.max_registers = MB_MAX_REGISTERS }

struct mb_bus;
struct mb_member;

/* The bus ends, with its thread and connection, once its maker has released it and every member
 * has left. It connects when first needed. */
struct mb_bus *mb_bus_new(const struct mb_endpoint *endpoint, struct error *error);
void mb_bus_release(struct mb_bus *bus);

/* Copies the options and the values. Every member joins before the first poll is requested. */
struct mb_member *mb_bus_join(struct mb_bus *bus, const struct mb_member_options *options,
                              const struct mb_value values[], size_t count, mb_report_fn *report,
                              void *context, struct error *error);

/* Asks for a poll, which is followed by a report. Requests that pile up count as one. */
void mb_member_request(struct mb_member *member);

/* Returns once no poll of this member is waiting or running. */
void mb_member_wait(struct mb_member *member);

/* No report follows this call, and the member must not be used again. */
void mb_member_leave(struct mb_member *member);

#endif
