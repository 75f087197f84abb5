#include "modbus/host.h"

#include <stdlib.h>
#include <string.h>

static struct mb_value value_of(const struct mb_data *data) {
  bool is_one_bit = data->format.field_bits == 1 || mb_holds_bits(data->span.table);
  return (struct mb_value){data->format, data->span, is_one_bit || strcmp(data->type, "bool") == 0};
}

static int join_bus(struct mb_bus *bus, struct mb_slave *slave, mb_report_fn *report,
                    struct error *error) {
  size_t count = 0;
  for (struct mb_slave *same = slave; same; same = mb_slave_find(same->next, slave->options.id))
    count += same->point_count;
  struct mb_value *values = calloc(count, sizeof *values);
  if (!values)
    return error_no_memory(error);
  size_t index = 0;
  for (struct mb_slave *same = slave; same; same = mb_slave_find(same->next, slave->options.id)) {
    for (size_t i = 0; i < same->point_count; i++) {
      same->points[i].index = index;
      values[index++] = value_of(same->points[i].data);
    }
  }
  slave->member = mb_bus_join(bus, &slave->options, values, count, report, slave, error);
  free(values);
  return slave->member ? 0 : -1;
}

int mb_host_join(struct mb_host *host, struct mb_pool *pool, mb_report_fn *report,
                 struct error *error) {
  struct mb_bus *bus = mb_pool_get(pool, &host->endpoint, error);
  if (!bus)
    return -1;
  for (struct mb_slave *slave = host->slaves; slave; slave = slave->next) {
    bool is_first = mb_slave_find(host->slaves, slave->options.id) == slave;
    if (is_first && join_bus(bus, slave, report, error) < 0)
      return -1;
  }
  return 0;
}

void mb_host_request(const struct mb_host *host) {
  for (const struct mb_slave *slave = host->slaves; slave; slave = slave->next)
    if (slave->member)
      mb_member_request(slave->member);
}

void mb_host_wait(const struct mb_host *host) {
  for (const struct mb_slave *slave = host->slaves; slave; slave = slave->next)
    if (slave->member)
      mb_member_wait(slave->member);
}
