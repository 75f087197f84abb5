/* Reading a register may clear it, so every reply goes to every value that it holds, whatever it
 * was asked for. */
#include "unit_state.h"

#include <stdlib.h>

struct mb_words mb_unit_extract(struct mb_span span, struct mb_span request, const uint8_t data[]) {
  struct mb_words words = {0};
  for (int i = 0; i < span.count; i++) {
    int at = span.address - request.address + i;
    if (at < 0 || at >= request.count)
      continue;
    if (mb_holds_bits(span.table))
      words.at[i] = (data[at / 8] >> (at % 8)) & 1;
    else
      words.at[i] = (data[2 * at] << 8) | data[2 * at + 1];
  }
  return words;
}

/* Values may overlap. A field of bits needs only its own registers, unless NoData needs them all.
 */
static bool holds(struct mb_span request, const struct mb_value *value) {
  const struct mb_format *format = &value->format;
  bool needs_all = !format->field_bits || format->marker_count;
  for (int i = 0; i < value->span.count; i++) {
    int at = value->span.address - request.address + i;
    bool is_outside = at < 0 || at >= request.count;
    if (is_outside && (needs_all || (mb_format_key_words(format) >> i & 1)))
      return false;
  }
  return true;
}

/* The first item that could reach into `request`. */
static size_t first_near(const struct mb_unit *unit, struct mb_span request) {
  struct mb_span lowest = {request.table, request.address - MB_MAX_WORDS + 1, 0};
  size_t low = 0;
  for (size_t high = unit->count; low < high;) {
    size_t middle = (low + high) / 2;
    if (mb_span_compare(&unit->spans[middle], &lowest) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static void hand_out(struct mb_unit *unit, struct mb_span request, const uint8_t data[],
                     void (*add)(struct mb_tally *, struct mb_words)) {
  for (size_t i = first_near(unit, request); i < unit->count; i++) {
    struct mb_span span = unit->spans[i];
    if (span.table != request.table || span.address >= request.address + request.count)
      return;
    struct mb_words words = mb_unit_extract(span, request, data);
    for (struct entry *entry = unit->items[i].entries; entry; entry = entry->next)
      if (holds(request, &entry->tally.value))
        add(&entry->tally, words);
  }
}

void mb_unit_hear(struct mb_unit *unit, struct mb_span request, const uint8_t data[]) {
  hand_out(unit, request, data, mb_tally_add);
}

void mb_unit_hear_late(struct mb_unit *unit, struct mb_span request, const uint8_t data[]) {
  hand_out(unit, request, data, mb_tally_add_late);
}

bool mb_unit_close_readings(struct mb_unit *unit) {
  bool any = false;
  for (const struct item *item = unit->items; item < unit->items + unit->count; item++) {
    for (struct entry *entry = item->entries; entry; entry = entry->next) {
      mb_tally_close(&entry->tally, item->settled);
      any |= entry->tally.reading.valid;
    }
  }
  return any;
}

const struct mb_reading *mb_unit_reading(const struct mb_unit *unit, size_t index) {
  return &unit->entries[index].tally.reading;
}

static void collect_spans(struct mb_unit *unit, const struct mb_value values[], size_t count) {
  for (size_t i = 0; i < count; i++)
    unit->spans[i] = values[i].span;
  qsort(unit->spans, count, sizeof *unit->spans, mb_span_compare);
  for (size_t i = 0; i < count; i++)
    if (!i || mb_span_compare(&unit->spans[unit->count - 1], &unit->spans[i]) != 0)
      unit->spans[unit->count++] = unit->spans[i];
}

static void enter(struct mb_unit *unit, const struct mb_value *value, struct entry *entry) {
  const struct mb_span *span =
      bsearch(&value->span, unit->spans, unit->count, sizeof *span, mb_span_compare);
  struct item *item = &unit->items[span - unit->spans];
  entry->tally.value = *value;
  entry->tally.reading.refusal = item->refusal;
  entry->next = item->entries;
  item->entries = entry;
  item->key_words |= mb_format_key_words(&value->format);
}

struct mb_unit *mb_unit_new(const struct mb_value values[], size_t count,
                            const struct mb_unit_options *options, struct error *error) {
  struct mb_unit *unit = calloc(1, sizeof *unit);
  if (!unit || !(unit->spans = calloc(count, sizeof *unit->spans)) ||
      !(unit->items = calloc(count, sizeof *unit->items)) ||
      !(unit->entries = calloc(count, sizeof *unit->entries))) {
    mb_unit_free(unit);
    (void)error_no_memory(error);
    return NULL;
  }
  unit->options = *options;
  collect_spans(unit, values, count);
  for (size_t i = 0; i < count; i++)
    enter(unit, &values[i], &unit->entries[i]);
  return unit;
}

void mb_unit_free(struct mb_unit *unit) {
  if (!unit)
    return;
  free(unit->spans);
  free(unit->items);
  free(unit->entries);
  free(unit);
}
