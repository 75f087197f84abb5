/* Units of measure: as vendors write them, and as the dashboards and alerts expect them. */
#ifndef MODBUS_UNITS_H
#define MODBUS_UNITS_H

#include <stdbool.h>

#define UNIT_SIZE 32

/* Either may be "". */
struct unit_parts {
  char factor[UNIT_SIZE], name[UNIT_SIZE];
};

/* A range or a list of states has neither part. Returns false if the cell has a number that could
 * change the value, and is no plain factor; or a name that could be two units. */
bool unit_split(const char *cell, struct unit_parts *parts);

/* Publishes (value + offset) × factor. */
struct conversion {
  const char *type; /* collectd's */
  const char *unit; /* NULL if the value keeps its own */
  double factor, offset;
};

struct conversion unit_conversion(const char *unit, const char *value_name);

#endif
