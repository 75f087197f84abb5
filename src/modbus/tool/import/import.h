/* `linkprobe modbus import`: from a sheet's rows to <Data> blocks. Each step asks what the table
 * leaves open and then carries on, so that one run finds every question. A profile is written only
 * if there is none. */
#ifndef MODBUS_IMPORT_H
#define MODBUS_IMPORT_H

#include "../address.h"
#include "../flags.h"
#include "modbus/data.h"
#include "questions.h"
#include "sheet.h"
#include "units.h"

enum role { ADDRESS, NAME, TYPE, TABLE, UNIT, SCALE, SHIFT, ORDER, BIT, SIZE, ACCESS, ROLES };
extern const char *const role_names[]; /* and "ignore", as if it were the next role */
#define NO_COLUMN (-1)

/* These count from 1 like an MB_OPTION_CHOICE. */
enum scaling { SCALING_UNKNOWN, MULTIPLY, DIVIDE, EXPONENT, DECIMALS };
enum decimal_mark { MARK_UNKNOWN, POINT, COMMA };
enum radix { RADIX_UNKNOWN, DECIMAL, HEXADECIMAL };

/* What it takes for a column's cell to raise a question, beyond any role that the column has. */
enum watch { WATCH_NOTHING, WATCH_LIMITS, WATCH_REMARKS, WATCH_CODES, WATCH_EVERYTHING };

/* The rows from one header to the next. */
struct section {
  const struct sheet_row *header;
  const struct sheet_row *upper_header; /* if the header takes two rows; or NULL */
  int columns[ROLES];
  unsigned char watches[SHEET_MAX_COLUMNS];
};

/* One <Data> block. */
struct import_entry {
  const struct sheet_row *row;
  const struct section *section;
  const char *cells[ROLES];
  enum mb_table titled_table; /* that a title above it last named; or 0 */
  bool is_under_title;        /* with no other title or section since */
  bool follows_value;         /* the row above has an address too, even if it is left out */
  struct written_address written;
  int registers; /* its size, if the row gives one; or 0 */
  struct mb_span span;
  const char *register_type; /* NULL while it is open */
  int order;                 /* an enum mb_order, or -1 if it is not stated */
  int first_bit, last_bit;   /* -1 for the whole value */
  bool is_flag, is_float;
  bool states_scale;
  double scale, shift; /* which give the value in `unit` */
  char unit[UNIT_SIZE];
  struct conversion conversion;
};

struct import {
  /* From the flags, and then from the table; 0 if not known. */
  int numbering, radix, order, scaling, decimal_mark;
  struct flag_list column_flags, type_flags, table_flags;
  char rows[256], skipped_rows[1024]; /* lists such as "3,5-9" */
  bool merged[ROLES];
  bool knows_merged_scales; /* --merged has said whether scales, units and shifts are */

  struct sheet sheet;
  const struct sheet_row *best_header;
  enum numbering inferred_numbering;         /* for the sections whose heading does not say */
  const char *flagged_headings[MAX_REPEATS]; /* that each of `column_flags` first picked */
  size_t section_count, entry_count;
  /* These have room for one for each row of the sheet. */
  struct section *sections;
  struct import_entry *entries;
  bool *is_text;
  struct questions questions;
};

#define ORDER_CHOICES                                                                              \
  "--byte-order ABCD (high register first), --byte-order CDAB (low first), BADC or DCBA"
#define OR_SKIP ", or leave it out with --skip"
#define ASK(import, row, ...) questions_add(&(import)->questions, (row)->number, __VA_ARGS__)

/* header.c */
int header_read_sheet(const char *text, struct import *import, struct error *error);
bool header_is(const struct import *import, const struct sheet_row *row);
/* How well a heading fits a role: 0 is best, and -1 is not at all. */
int header_rank(const char *heading, enum role role);
bool header_is_named(const char *heading, const char *name);

/* columns.c */
const char *section_heading(const struct section *section, int column);
/* Fills a section that has only its header rows. */
int columns_assign(struct import *import, struct section *section, struct error *error);
/* Fails if a flag named a heading that no section has. */
int columns_check_flags(const struct import *import, struct error *error);

/* rows.c: makes the sections, and an entry for each row with an address. */
int rows_collect(struct import *import, struct error *error);
/* Returns whether a list such as "3,5-9" holds the number, or -1 if it is no such list. */
int rows_include(const char *list, int number);
/* Whether an empty cell could be merged with the one above. A state shares no scale or unit. */
bool rows_may_share(const struct import_entry *entry, const struct import_entry *above,
                    enum role role);
bool rows_is_skipped(const struct import *import, const struct sheet_row *row);

/* numbering.c */
bool numbering_read_address(struct import *import, struct import_entry *entry);
void numbering_settle(struct import *import);
enum numbering numbering_of(const struct import *import, const struct import_entry *entry);

/* scaling.c */
void scaling_settle_mark(struct import *import);
/* Sets the entry's scale, shift, unit and conversion. */
void scaling_apply(struct import *import, struct import_entry *entry);

/* entry.c */
/* From the row's cell or a flag, whatever its address says; or 0. */
enum mb_table entry_stated_table(const struct import *import, const struct import_entry *entry);
/* Fills the rest. Returns why the row is left out, or NULL. */
const char *entry_read(struct import *import, struct import_entry *entry);

/* doubts.c: asks about whatever the entries do not account for. */
int doubts_raise(struct import *import, struct error *error);

/* profile.c */
int profile_write(const struct import *import, const char *name, struct error *error);

#endif
