#include "values.h"

#include "base/grid.h"
#include "base/parse.h"
#include "base/text.h"
#include "modbus/manual.h"
#include "read.h"

#include <string.h>

void values_keep_report(void *context, const struct mb_report *report) {
  struct mb_slave *slave = context;
  slave->report.status = report->status;
  if (report->unit) {
    slave->report.unit = report->unit;
    slave->report.poll_seconds = report->poll_seconds;
  }
}

/* Without a Unit, it is the one that collectd's type is meant for. */
static const char *unit_of(const struct mb_data *data) {
  static const char *const units[][2] = {
      {"current", "A"},    {"energy_wh", "Wh"},   {"fanspeed", "rpm"},
      {"frequency", "Hz"}, {"humidity", "%"},     {"percent", "%"},
      {"power", "W"},      {"temperature", "°C"}, {"voltage", "V"}};
  for (size_t i = 0; i < COUNT_OF(units) && !*data->unit; i++)
    if (strcasecmp(data->type, units[i][0]) == 0)
      return units[i][1];
  return data->unit;
}

static void format_value(const struct mb_format *format, struct mb_number number,
                         char text[static 32]) {
  if (format->scale == 1 && format->shift == 0)
    read_format_number(number, format->bits, text);
  else
    snprintf(text, 32, "%.*g", number.kind == MB_FLOAT && format->bits < 64 ? 7 : 15,
             mb_to_gauge(format, number));
}

/* Returns whether there is a value. */
static bool add_value(struct grid *grid, const struct mb_point *point,
                      const struct mb_report *report) {
  const struct mb_data *data = point->data;
  const struct mb_reading *reading = mb_unit_reading(report->unit, point->index);
  struct mb_number number;
  bool decoded = reading->valid && mb_decode(&data->format, reading->words, &number);
  char value[32] = "-", raw[32] = "", manual[16], hint[160] = "";
  if (decoded)
    format_value(&data->format, number, value);
  for (int i = 0; reading->valid && i < data->span.count; i++)
    TEXT_APPEND(raw, " ", mb_holds_bits(data->span.table) ? "%u" : "0x%04X", reading->words[i]);
  const char *problem = decoded ? "" : "the device reports no data";
  if (!reading->valid)
    problem = read_problem(reading, &report->status);
  if (*reading->refusal)
    mb_manual_hint(data->span.address, hint);

  grid_add(grid, "%s", data->name);
  grid_add(grid, "%s", value);
  grid_add(grid, "%s", unit_of(data));
  grid_add(grid, "%d", data->span.address);
  grid_add(grid, "%s", mb_manual_format(data->span, manual));
  grid_add(grid, "%s", raw);
  grid_add(grid, "%s%s", problem, hint);
  return decoded;
}

static int print_slave(const struct mb_slave *slave, struct tally *tally, struct error *error) {
  const struct mb_host *host = slave->host;
  const struct mb_report *report = &mb_slave_find(host->slaves, slave->options.id)->report;
  const char *failure = report->status.failure.message;
  char place[272];
  char title[600];
  snprintf(title, sizeof title, "%s/%s: %s unit %d", host->name, slave->instance,
           mb_endpoint_describe(&host->endpoint, place), slave->options.id);
  if (tally->values)
    putchar('\n');
  tally->values += (int)slave->point_count;
  if (!report->status.up && *failure) {
    fflush(stdout);
    fprintf(stderr, "linkprobe: %s: %s\n", title, failure);
    tally->unread += (int)slave->point_count;
    return 0;
  }
  printf("%s, polled in %.0f ms\n", title, 1e3 * report->poll_seconds);
  tally->units_that_answered++;
  struct grid grid;
  if (grid_open(&grid, "lrlrrll", "name|value|unit|wire|manual|raw|", error) < 0)
    return -1;
  for (size_t i = 0; i < slave->point_count; i++)
    tally->unread += !add_value(&grid, &slave->points[i], report);
  return grid_print(&grid, error);
}

int values_print(const struct mb_host *host, struct tally *tally, struct error *error) {
  for (const struct mb_slave *slave = host->slaves; slave; slave = slave->next)
    if (print_slave(slave, tally, error) < 0)
      return -1;
  return 0;
}
