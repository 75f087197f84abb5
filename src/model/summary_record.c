#include "summary_record.h"

#include "record_fields.h"

json_t *summary_row_to_json(const struct summary_row *row) {
  json_t *record = json_object();
  put(record, "kind", text("summary"));
  put(record, "device", text(row->device));
  put(record, "medium", text(row->medium));
  put(record, "method", text(row->method));
  put(record, "latency", flag(row->is_latency));
  put(record, "ratio", rounded(row->ratio));
  put(record, "value", rounded(row->value));
  put(record, "expected", rounded(row->expected));
  put(record, "measured", number(row->measured_wall_seconds));
  if (!row->measured_wall_seconds)
    put(record, "watched", number(row->watched_wall_seconds));
  put(record, "reason", text(row->reason));
  return record;
}

int summary_row_from_json(const json_t *record, struct summary *summary, struct error *error) {
  struct summary_row *row = summary_add_row(summary, error);
  if (!row)
    return -1;
  COPY_FIELD(row->device, record, "device");
  COPY_FIELD(row->medium, record, "medium");
  COPY_FIELD(row->method, record, "method");
  COPY_FIELD(row->reason, record, "reason");
  row->is_latency = field_flag(record, "latency");
  row->ratio = plausible_field(record, "ratio");
  row->value = plausible_field(record, "value");
  row->expected = plausible_field(record, "expected");
  row->measured_wall_seconds = field_number(record, "measured");
  row->watched_wall_seconds = field_number(record, "watched");
  return 0;
}
