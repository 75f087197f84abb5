/* What each column of a section holds. */
#include "import.h"

#include "base/parse.h"
#include "base/text.h"
#include "hints.h"
#include "words.h"

#include <string.h>

#define IGNORE ROLES

const char *const role_names[] = {[ADDRESS] = "address",
                                  [NAME] = "name",
                                  [TYPE] = "type",
                                  [TABLE] = "table",
                                  [UNIT] = "unit",
                                  [SCALE] = "scale",
                                  [SHIFT] = "shift",
                                  [ORDER] = "order",
                                  [BIT] = "bit",
                                  [SIZE] = "size",
                                  [ACCESS] = "access",
                                  [IGNORE] = "ignore",
                                  NULL};

const char *section_heading(const struct section *section, int column) {
  const char *heading = sheet_cell(section->header, column);
  return *heading || !section->upper_header ? heading : sheet_cell(section->upper_header, column);
}

static bool is_taken(const struct section *section, int column) {
  for (enum role role = 0; role < ROLES; role++)
    if (section->columns[role] == column)
      return true;
  return false;
}

/* "Register type" holds the table for some vendors, and the data type for others. */
static bool holds_tables(const struct import *import, const struct section *section, int column) {
  const struct sheet_row *end = import->sheet.rows + import->sheet.count;
  bool any = false;
  for (const struct sheet_row *row = section->header + 1; row < end && !header_is(import, row);
       row++) {
    const char *cell = sheet_cell(row, column);
    if (table_from_word(cell))
      any = true;
    else if (type_from_word(cell, 1).name)
      return false;
  }
  return any;
}

static int rank_column(const struct import *import, const struct section *section, int column,
                       enum role role) {
  const char *heading = section_heading(section, column);
  int rank = header_rank(heading, role);
  if (rank < 0 || is_taken(section, column) || section->watches[column] == WATCH_NOTHING)
    return -1;
  bool is_loose = rank > 0 && header_rank(heading, TABLE) >= 0;
  return is_loose && holds_tables(import, section, column) != (role == TABLE) ? -1 : rank;
}

static int find_column(struct import *import, struct section *section, enum role role) {
  int found = NO_COLUMN, rival = NO_COLUMN, best = -1;
  for (int column = 0; column < SHEET_MAX_COLUMNS; column++) {
    int rank = rank_column(import, section, column, role);
    if (rank >= 0 && rank == best)
      rival = column;
    if (rank >= 0 && (found == NO_COLUMN || rank < best)) {
      found = column;
      rival = NO_COLUMN;
      best = rank;
    }
  }
  if (rival != NO_COLUMN && role != NAME) {
    const char *name = role_names[role];
    ASK(import, section->header,
        "columns %d (\"%.60s\") and %d (\"%.60s\") could both be the %s; choose with --column "
        "%s=%d or --column %s=%d",
        found + 1, section_heading(section, found), rival + 1, section_heading(section, rival),
        name, name, found + 1, name, rival + 1);
  }
  return found;
}

static int find_heading(const struct section *section, const char *name) {
  for (int column = 0; column < SHEET_MAX_COLUMNS; column++)
    if (header_is_named(section_heading(section, column), name))
      return column;
  return NO_COLUMN;
}

/* The flag is ROLE=HEADING, ROLE=NUMBER or ROLE=none. A section that lacks the heading keeps its
 * own choice. */
static int apply_flag(struct import *import, struct section *section, int index,
                      bool flagged[static ROLES], struct error *error) {
  const char *flag = import->column_flags.texts[index];
  const char *value = strchr(flag, '=');
  if (!value++)
    return error_set(error, "\"%.64s\" is not ROLE=HEADING", flag);
  char name[32];
  snprintf(name, sizeof name, "%.*s", (int)(value - flag - 1), flag);
  int role = parse_choice(name, role_names, error);
  if (role < 0)
    return -1;
  int64_t number;
  bool is_numbered = parse_integer(value, 1, SHEET_MAX_COLUMNS, &number, error) == 0;
  int column = is_numbered ? (int)number - 1 : find_heading(section, value);
  if (column == NO_COLUMN && (role == IGNORE || strcasecmp(value, "none") != 0))
    return 0;
  const char *heading = section_heading(section, column);
  if (!import->flagged_headings[index])
    import->flagged_headings[index] = heading;
  if (is_numbered && strcasecmp(heading, import->flagged_headings[index]) != 0)
    ASK(import, section->header,
        "column %d has another heading here than above; give --column %s=HEADING, or take one "
        "section at a time with --rows",
        column + 1, name);
  if (role == IGNORE) {
    section->watches[column] = WATCH_NOTHING;
  } else {
    section->columns[role] = column;
    flagged[role] = true;
  }
  return 0;
}

/* By ROLE=none. */
static bool is_refused(const struct section *section, enum role role, const bool flagged[]) {
  return flagged[role] && section->columns[role] == NO_COLUMN;
}

/* A column with no role may still hold something that changes a value. */
static enum watch watch_for(const struct section *section, int column, const bool flagged[]) {
  const char *heading = section_heading(section, column);
  if (is_taken(section, column))
    return column == section->columns[NAME] ? WATCH_REMARKS : WATCH_NOTHING;
  if (header_rank(heading, NAME) >= 0)
    return WATCH_REMARKS;
  if (header_rank(heading, ADDRESS) == 0)
    return WATCH_NOTHING;
  for (enum role role = 0; role < ROLES; role++)
    if (is_refused(section, role, flagged) && header_rank(heading, role) >= 0)
      return WATCH_NOTHING;
  if (heading_suggests_scale(heading))
    return is_refused(section, SCALE, flagged) ? WATCH_NOTHING : WATCH_EVERYTHING;
  if (heading_suggests_encoding(heading))
    return WATCH_EVERYTHING;
  if (heading_suggests_limits(heading))
    return WATCH_LIMITS;
  if (heading_is_harmless(heading) || header_rank(heading, ADDRESS) > 0)
    return WATCH_NOTHING;
  return heading_suggests_remarks(heading) ? WATCH_REMARKS : WATCH_CODES;
}

static void note_columns(const struct section *section) {
  char used[400] = "", others[400] = "";
  for (int column = 0; column < SHEET_MAX_COLUMNS; column++) {
    const char *heading = section_heading(section, column);
    if (*heading)
      text_append(is_taken(section, column) ? used : others, sizeof used, ", ", "%s", heading);
  }
  import_note("row %d: columns used: %s%s%s", section->header->number, used,
              *others ? "; not used: " : "", others);
}

int columns_assign(struct import *import, struct section *section, struct error *error) {
  bool flagged[ROLES] = {false};
  memset(section->watches, WATCH_CODES, sizeof section->watches);
  for (enum role role = 0; role < ROLES; role++)
    section->columns[role] = NO_COLUMN;
  for (int i = 0; i < import->column_flags.count; i++)
    if (apply_flag(import, section, i, flagged, error) < 0)
      return error_prefix(error, "--column");
  for (enum role role = 0; role < ROLES; role++)
    if (!flagged[role])
      section->columns[role] = find_column(import, section, role);
  /* Beside an address, "Offset" may be that address again, or a number to add. */
  if (!flagged[SHIFT] &&
      header_is_named(section_heading(section, section->columns[SHIFT]), "offset"))
    section->columns[SHIFT] = NO_COLUMN;
  for (int column = 0; column < SHEET_MAX_COLUMNS; column++)
    if (section->watches[column] != WATCH_NOTHING)
      section->watches[column] = watch_for(section, column, flagged);
  note_columns(section);
  return 0;
}

int columns_check_flags(const struct import *import, struct error *error) {
  for (int i = 0; import->section_count && i < import->column_flags.count; i++)
    if (!import->flagged_headings[i])
      return error_set(error, "--column %.80s: no column has that heading",
                       import->column_flags.texts[i]);
  return 0;
}
