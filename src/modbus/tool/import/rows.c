/* Each row is a header, a value, plain text, or a question. */
#include "import.h"

#include "hints.h"
#include "words.h"

#include <stdlib.h>
#include <string.h>

int rows_include(const char *list, int number) {
  bool found = false;
  for (char *rest;; list = rest + 1) {
    long first = strtol(list, &rest, 10);
    long last = *rest == '-' ? strtol(rest + 1, &rest, 10) : first;
    if (first < 1 || last < first || (*rest && *rest != ','))
      return -1;
    found |= number >= first && number <= last;
    if (!*rest)
      return found;
  }
}

bool rows_is_skipped(const struct import *import, const struct sheet_row *row) {
  return rows_include(import->skipped_rows, row->number) > 0;
}

/* Returns NULL if the row has several. */
static const char *only_cell(const struct sheet_row *row) {
  for (int column = 0; column < row->count - 1; column++)
    if (row->cells[column])
      return NULL;
  return row->cells[row->count - 1];
}

/* Above every header, rows such as "Baud rate; 19200" are common. A value's has a type too, or a
 * number where the header below has its addresses. */
static bool may_be_value_above_header(const struct import *import, const struct sheet_row *row) {
  bool has_number = false, has_type = false;
  for (int column = 0; column < row->count; column++) {
    const char *cell = sheet_cell(row, column);
    if (is_number(cell) && header_rank(sheet_cell(import->best_header, column), ADDRESS) >= 0)
      return true;
    has_number |= is_number(cell);
    has_type |= type_from_word(cell, 1).name != NULL;
  }
  return has_number && has_type;
}

static bool names_bit_in_passing(const struct import_entry *entry) {
  for (int column = 0; column < entry->row->count && !*entry->cells[BIT]; column++)
    if (may_name_bit(sheet_cell(entry->row, column)))
      return true;
  return false;
}

/* For a row whose address cannot be read. */
static bool may_be_value(const struct import_entry *entry) {
  const struct sheet_row *row = entry->row;
  if (!*entry->cells[ADDRESS] && names_bit_in_passing(entry))
    return true;
  if (only_cell(row))
    return is_number(only_cell(row)) || type_from_word(entry->cells[TYPE], 1).name;
  for (enum role role = 0; role < ROLES; role++)
    if (role != NAME && *sheet_cell(row, entry->section->columns[role]))
      return true;
  for (int column = 0; column < row->count; column++)
    if (is_number(sheet_cell(row, column)))
      return true;
  return false;
}

static void ask_for_address(struct import *import, const struct import_entry *entry) {
  if (entry->section->columns[ADDRESS] == NO_COLUMN)
    ASK(import, entry->row,
        "no column looks like the address in the header in row %d; name it with --column "
        "address=HEADING, or leave these rows out with --skip",
        entry->section->header->number);
  else if (*entry->cells[ADDRESS])
    ASK(import, entry->row,
        "\"%.64s\" is not an address such as 100, 0x64, 30101 or 100-101; correct the row" OR_SKIP,
        entry->cells[ADDRESS]);
  else if (names_bit_in_passing(entry))
    ASK(import, entry->row,
        "this may be a bit of the register above; give it that address, and its number in a Bit "
        "column" OR_SKIP);
  else
    ASK(import, entry->row,
        "there is no address; if it is in a cell merged with the row above, add --merged address; "
        "else correct the row" OR_SKIP);
}

bool rows_may_share(const struct import_entry *entry, const struct import_entry *above,
                    enum role role) {
  if (role != SCALE && role != SHIFT && role != UNIT)
    return true;
  const char *type = type_from_word(entry->cells[TYPE], 1).name;
  const char *unit = entry->cells[UNIT];
  bool is_state = *entry->cells[BIT] || names_a_state(entry->cells[NAME]) ||
                  (type && strcmp(type, TYPE_BIT) == 0);
  return !is_state && (!*unit || strcmp(unit, above->cells[UNIT]) == 0);
}

static void fill_cells(struct import *import, struct import_entry *entry) {
  for (enum role role = 0; role < ROLES; role++)
    entry->cells[role] = sheet_cell(entry->row, entry->section->columns[role]);
  if (!import->entry_count || entry[-1].row + 1 != entry->row || only_cell(entry->row))
    return;
  entry->follows_value = entry[-1].row->number + 1 == entry->row->number;
  for (enum role role = 0; role < ROLES; role++)
    if (import->merged[role] && !*entry->cells[role] && rows_may_share(entry, entry - 1, role))
      entry->cells[role] = entry[-1].cells[role];
  bool may_be_merged = import->merged[SCALE] && !*entry->cells[SCALE] && *entry[-1].cells[SCALE];
  if (may_be_merged && *entry->cells[UNIT] && strcmp(entry[-1].cells[SCALE], "1") != 0)
    ASK(import, entry->row,
        "its empty scale may be the one above or none, since it has a unit of its own; write the "
        "scale into the row" OR_SKIP);
}

static bool hides_a_row(const struct sheet_row *row) {
  if (only_cell(row) && may_be_row_with_spaces(only_cell(row)))
    return true;
  for (int column = 0; column < row->count; column++)
    if (may_be_row(sheet_cell(row, column), only_cell(row)))
      return true;
  return false;
}

/* Makes the row an entry or a question. Returns false if it is only text. */
static bool take_value(struct import *import, struct import_entry *entry) {
  if (hides_a_row(entry->row)) {
    ASK(import, entry->row,
        "one cell seems to hold a whole row, through another separator or a stray quote; correct "
        "the row" OR_SKIP);
    return true;
  }
  if (!entry->section) {
    if (!may_be_value_above_header(import, entry->row))
      return false;
    ASK(import, entry->row, "this may be a value, but has no header above it; add one" OR_SKIP);
    return true;
  }
  fill_cells(import, entry);
  if (numbering_read_address(import, entry))
    import->entry_count++;
  else if (may_be_value(entry))
    ask_for_address(import, entry);
  else
    return false;
  return true;
}

/* What the rows so far have said of those that follow. */
struct walk {
  struct section next;     /* only its header rows */
  struct section *section; /* made of `next` once a row needs it */
  enum mb_table titled_table;
  bool is_under_title;
};

static void take_header(struct import *import, struct walk *walk, const struct sheet_row *row) {
  const struct sheet_row *above = walk->next.header;
  walk->next.upper_header = above && above + 1 == row ? above : NULL;
  walk->next.header = row;
  walk->section = NULL;
  if (import->entry_count && import->entries[import->entry_count - 1].row + 1 == row)
    walk->is_under_title = false;
  if (row == &import->sheet.rows[import->sheet.count - 1])
    import_note("row %d is taken as a header, with no rows under it", row->number);
}

static void take_text(struct import *import, struct walk *walk, const struct sheet_row *row) {
  import->is_text[row - import->sheet.rows] = true;
  import_note("row %d is taken as a title or a note", row->number);
  enum mb_table table = only_cell(row) ? table_in_title(only_cell(row)) : 0;
  walk->is_under_title = table;
  if (table)
    walk->titled_table = table;
}

static int take_other(struct import *import, struct walk *walk, const struct sheet_row *row,
                      struct error *error) {
  if (walk->next.header && !walk->section) {
    walk->section = &import->sections[import->section_count++];
    *walk->section = walk->next;
    if (columns_assign(import, walk->section, error) < 0)
      return -1;
  }
  struct import_entry *entry = &import->entries[import->entry_count];
  *entry = (struct import_entry){.row = row,
                                 .section = walk->section,
                                 .titled_table = walk->titled_table,
                                 .is_under_title = walk->is_under_title};
  if (!take_value(import, entry))
    take_text(import, walk, row);
  return 0;
}

int rows_collect(struct import *import, struct error *error) {
  struct walk walk = {0};
  for (size_t i = 0; i < import->sheet.count; i++) {
    const struct sheet_row *row = &import->sheet.rows[i];
    if (rows_is_skipped(import, row))
      continue;
    if (header_is(import, row))
      take_header(import, &walk, row);
    else if (rows_include(import->rows, row->number) == 0)
      import->is_text[i] = only_cell(row); /* a title may speak of the chosen rows too */
    else if (take_other(import, &walk, row, error) < 0)
      return -1;
  }
  return columns_check_flags(import, error);
}
