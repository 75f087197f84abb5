/* A range of addresses that has been read, and the ways to show it. */
#ifndef MODBUS_REGISTERS_H
#define MODBUS_REGISTERS_H

#include "base/grid.h"
#include "modbus/bus.h"

struct registers {
  struct mb_span span;
  const struct mb_unit *unit; /* with a reading for each address of the span */
  struct mb_status status;
};

const struct mb_reading *registers_reading(const struct registers *registers, int address);

/* Returns false if the value would need an address that was not read. */
bool registers_decode(const struct registers *registers, int address, const char *type,
                      enum mb_order order, struct mb_number *number);

/* Prints them raw, and as every type and byte order. */
int registers_print(const struct registers *registers, struct error *error);

/* A number on a device's display. */
struct sought {
  const char *text;
  double value;
  double tolerance; /* half of its last digit */
};

int sought_parse(const char *text, struct sought *sought, struct error *error);

/* Prints each way in which the registers of `count` ranges give the number; returns how many. */
int registers_find(const struct registers ranges[], int count, const struct sought *sought,
                   struct error *error);

#endif
