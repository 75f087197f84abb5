/* The cells of a CSV file. */
#ifndef MODBUS_SHEET_H
#define MODBUS_SHEET_H

#include "base/error.h"

#include <stddef.h>

#define SHEET_MAX_COLUMNS 256

struct sheet_row {
  int number; /* as a spreadsheet shows it */
  int count;
  char **cells; /* trimmed, with spaces for control characters */
};

/* Holds only the rows that have some text. Starts as all zeros. */
struct sheet {
  size_t count;
  struct sheet_row *rows;
  int unclosed_row; /* where a quote opens that never closes; or 0 */
  int too_wide_row; /* one that has text past the last column; or 0 */
};

/* The caller clears the sheet, even after a failure. */
int sheet_parse(const char *text, size_t size, char delimiter, struct sheet *sheet,
                struct error *error);
void sheet_clear(struct sheet *sheet);

/* "" for a column that the row lacks, or a negative one. */
const char *sheet_cell(const struct sheet_row *row, int column);

#endif
