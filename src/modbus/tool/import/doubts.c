/* Asks about what could change a value, and lies outside the cells that it was read from. */
#include "import.h"

#include "hints.h"
#include "words.h"

#include <stdlib.h>
#include <string.h>

static bool is_neutral(const char *cell) {
  char key[KEY_SIZE];
  return is_blank(cell) || is_listed(key_of(cell, key), "0 00 false no");
}

/* Whether a cell is like those of a column that has a role. */
static bool is_code(const struct import_entry *entry, const char *cell) {
  const int *columns = entry->section->columns;
  return is_number(cell) || is_numeric_type(cell) || order_from_word(cell) != ORDER_UNSTATED ||
         (columns[TABLE] == NO_COLUMN && table_from_word(cell)) ||
         (columns[UNIT] == NO_COLUMN && unit_conversion(cell, "").unit);
}

static bool lacks_scale(const struct import_entry *entry) {
  return !entry->states_scale && !entry->is_flag;
}

static bool hints_at_scale(const struct import_entry *entry, const char *cell, enum watch watch) {
  if (entry->is_flag)
    return false;
  if (!entry->shift && may_name_shift(cell))
    return true;
  if (entry->states_scale)
    return entry->scale == 1 && watch != WATCH_LIMITS && may_name_scale(cell);
  if (entry->is_float)
    return watch != WATCH_LIMITS && may_name_scale(cell);
  return may_name_scale(cell) || may_show_fraction(cell);
}

static bool lacks_bit(const struct import_entry *entry) {
  bool is_flag = entry->is_flag || leak_hint_in(entry->cells[NAME]) == LEAK_ALARM;
  return is_flag && entry->first_bit < 0 && !mb_holds_bits(entry->span.table);
}

static bool takes_whole_registers(const struct import_entry *entry) {
  return entry->first_bit < 0 && !strchr(entry->register_type, '8');
}

static bool lacks_sign(const struct import_entry *entry, const char *limit) {
  bool is_unsigned = entry->register_type && *entry->register_type == 'U';
  return is_unsigned && !entry->shift && entry->scale > 0 && strtol(limit, NULL, 10) < 0;
}

static bool is_half_a_measurement(const struct import_entry *entry, const char *cell) {
  return entry->conversion.unit && entry->span.count == 1 && takes_whole_registers(entry) &&
         may_name_half(cell);
}

static const char *likely_role(const char *heading) {
  if (heading_suggests_scale(heading))
    return role_names[SCALE];
  return header_rank(heading, SHIFT) >= 0 ? role_names[SHIFT] : "ROLE";
}

static void check_other_columns(struct import *import, const struct import_entry *entry) {
  for (int column = 0; column < entry->row->count; column++) {
    enum watch watch = entry->section->watches[column];
    const char *cell = sheet_cell(entry->row, column);
    const char *heading = section_heading(entry->section, column);
    if (watch == WATCH_NOTHING || is_neutral(cell))
      continue;
    if (!*heading && column >= entry->section->header->count)
      ASK(import, entry->row,
          "there is text past the last heading, so a separator in a cell may have moved the "
          "others; correct the row or the header" OR_SKIP);
    else if (watch == WATCH_EVERYTHING || (watch == WATCH_CODES && is_code(entry, cell)))
      ASK(import, entry->row,
          "column %d (\"%.60s\") may change the value; add --column %s=%d if that is what it "
          "holds, or --column ignore=%d if it changes nothing",
          column + 1, heading, likely_role(heading), column + 1, column + 1);
    else if (hints_at_scale(entry, cell, watch) || (lacks_bit(entry) && may_name_bit(cell)))
      ASK(import, entry->row,
          "column %d (\"%.60s\") suggests a scale, a shift or a bit; write that in a column of its "
          "own, or add --column ignore=%d if there is none",
          column + 1, heading, column + 1);
    else if (watch == WATCH_LIMITS && lacks_sign(entry, cell))
      ASK(import, entry->row,
          "column %d (\"%.60s\") is negative, but the type has no sign; correct the type, or add "
          "--column ignore=%d if it is right",
          column + 1, heading, column + 1);
    else if (watch == WATCH_REMARKS && is_half_a_measurement(entry, cell))
      ASK(import, entry->row,
          "this may be half of a value or of a register; give the whole value one row with its "
          "type" OR_SKIP);
  }
}

/* The alert would be raised while all is dry, and end with the leak. */
static void check_leak(struct import *import, const struct import_entry *entry) {
  if (leak_hint_in(entry->cells[NAME]) == NO_LEAK)
    return;
  for (int column = 0; column < entry->row->count; column++)
    if (may_say_zero_is_alarm(sheet_cell(entry->row, column)))
      ASK(import, entry->row,
          "0 may mean a leak, but the alert takes 1 for one; leave it out with --skip, and write "
          "its <Data> block yourself, with Scale -1 and Shift 1 if so");
}

/* A spreadsheet saves a merged cell in its first row only. */
static bool may_share_scale(const struct import_entry *entry, const struct import_entry *first) {
  bool loses_scale = first->scale != 1 && lacks_scale(entry) && !*entry->cells[SCALE];
  bool loses_shift = first->shift != 0 && !*entry->cells[SHIFT];
  bool loses_unit = first->conversion.factor != 1 && !*entry->cells[UNIT];
  return (loses_scale || loses_shift || loses_unit) && rows_may_share(entry, first, SCALE);
}

static void check_merged_cells(struct import *import) {
  const struct import_entry *first = import->entries;
  for (size_t i = 1; i < import->entry_count && !import->knows_merged_scales; i++) {
    const struct import_entry *entry = &import->entries[i];
    if (entry->follows_value && may_share_scale(entry, first))
      ASK(import, entry->row,
          "an empty scale, unit or shift may be merged with the cell above; if so add --merged "
          "with those roles, as in --merged scale,unit; if empty means none, --merged none");
    else
      first = entry;
  }
}

/* The usual cause is a wrong type or a missed bit, which would give believable nonsense. */
static int check_overlaps(struct import *import, struct error *error) {
  bool(*taken)[MB_ADDRESSES] = calloc(MB_INPUT_REGISTERS + 1, sizeof *taken);
  if (!taken)
    return error_no_memory(error);
  for (size_t i = 0; i < import->entry_count; i++) {
    const struct import_entry *entry = &import->entries[i];
    if (!entry->register_type || !takes_whole_registers(entry))
      continue;
    for (int word = 0; word < entry->span.count; word++) {
      bool *is_taken = &taken[entry->span.table][(entry->span.address + word) % MB_ADDRESSES];
      if (*is_taken)
        ASK(import, entry->row,
            "this shares a register with an earlier row; correct the types or the tables, or "
            "choose among the rows with --rows or --skip");
      *is_taken = true;
    }
  }
  free(taken);
  return 0;
}

/* What some value leaves unsaid, and text elsewhere could supply. */
struct unsaid {
  bool scale, order, radix, numbering;
  bool has_other_order; /* some value is not ABCD */
};

static struct unsaid find_unsaid(const struct import *import) {
  struct unsaid unsaid = {0};
  for (size_t i = 0; i < import->entry_count; i++) {
    const struct import_entry *entry = &import->entries[i];
    unsaid.scale |= lacks_scale(entry);
    unsaid.order |= entry->span.count > 1 && entry->order < 0;
    unsaid.radix |= !import->radix && !entry->written.hexadecimal &&
                    numbering_of(import, entry) != NUMBERING_MANUAL;
    unsaid.numbering |= !import->numbering && import->inferred_numbering &&
                        numbering_of(import, entry) == import->inferred_numbering;
    unsaid.has_other_order |= entry->order > MB_ABCD;
  }
  return unsaid;
}

/* Vendors often state these once, in a title or a footnote; and the byte order in any cell. */
static void check_text(struct import *import, const struct sheet_row *row, bool is_text,
                       struct unsaid unsaid) {
  for (int column = 0; column < row->count; column++) {
    const char *cell = sheet_cell(row, column);
    if (unsaid.order && !is_number(cell) && may_name_another_order(cell))
      ASK(import, row,
          "this may give the byte order of values that state none; add " ORDER_CHOICES);
    if (is_text && unsaid.scale && may_name_scale(cell))
      ASK(import, row,
          "\"%.80s\" may give a scale; write that in a Scale column, or leave this row out with "
          "--skip if it gives none",
          cell);
    if (is_text && unsaid.radix && may_name_hexadecimal(cell))
      ASK(import, row, "this may say that addresses are hexadecimal; add --radix 16 or --radix 10");
    if (is_text && unsaid.numbering && may_name_numbering(cell))
      ASK(import, row,
          "this may say how addresses count; add --numbering wire, --numbering from-1 or "
          "--numbering manual");
  }
}

int doubts_raise(struct import *import, struct error *error) {
  struct unsaid unsaid = find_unsaid(import);
  for (size_t i = 0; i < import->entry_count; i++) {
    const struct import_entry *entry = &import->entries[i];
    check_other_columns(import, entry);
    check_leak(import, entry);
    if (unsaid.has_other_order && entry->span.count > 1 && entry->order < 0)
      ASK(import, entry->row,
          "there is no byte order, though other values have their own; add " ORDER_CHOICES);
  }
  check_merged_cells(import);
  for (size_t i = 0; i < import->sheet.count; i++) {
    const struct sheet_row *row = &import->sheet.rows[i];
    if (!rows_is_skipped(import, row))
      check_text(import, row, import->is_text[i], unsaid);
  }
  if (unsaid.order && !import->questions.count)
    import_note("the table gives no byte order, so the profile sets none and ABCD applies; "
                "check a value of several registers with linkprobe modbus read --find");
  return check_overlaps(import, error);
}
