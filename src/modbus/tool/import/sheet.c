#include "sheet.h"

#include "base/array.h"
#include "base/grid.h"

#include <csv.h>
#include <stdbool.h>
#include <string.h>

#define MAX_ROWS 100000
#define NARROW_SPACE "\u202f" /* between thousands, in French */

struct builder {
  struct sheet *sheet;
  struct sheet_row row;
  int column;
  bool after_return; /* the last row ended with CR, which may be half of CRLF */
  const char *failure;
};

static void clear_row(struct sheet_row *row) {
  for (int i = 0; i < row->count; i++)
    free(row->cells[i]);
  free(row->cells);
  *row = (struct sheet_row){.number = row->number};
}

/* Leaves single plain spaces between words, and none around them. */
static char *trim(char *text) {
  blank_controls(text);
  char *end = text;
  for (const char *next = text; *next; next++) {
    char letter = *next;
    if (strncmp(next, NARROW_SPACE, strlen(NARROW_SPACE)) == 0) {
      letter = ' ';
      next += strlen(NARROW_SPACE) - 1;
    }
    if (letter != ' ' || (end > text && end[-1] != ' '))
      *end++ = letter;
  }
  if (end > text && end[-1] == ' ')
    end--;
  *end = '\0';
  return text;
}

static bool append_cell(struct sheet_row *row, char *cell) {
  char **cells = array_with_room(row->cells, row->count, sizeof *cells);
  if (!cells)
    return false;
  row->cells = cells;
  cells[row->count++] = cell;
  return true;
}

/* Empty cells cost nothing unless text follows them: spreadsheets save thousands. */
static void add_cell(void *field, size_t size, void *context) {
  struct builder *builder = context;
  struct sheet_row *row = &builder->row;
  int column = builder->column++;
  const char *text = size ? trim(field) : "";
  if (*text && column >= SHEET_MAX_COLUMNS)
    builder->sheet->too_wide_row = row->number;
  if (!*text || column >= SHEET_MAX_COLUMNS || builder->failure)
    return;
  bool stored = true;
  while (stored && row->count <= column)
    stored = append_cell(row, NULL);
  if (!stored || !(row->cells[column] = strdup(text)))
    builder->failure = "out of memory";
}

static void keep_row(struct builder *builder) {
  struct sheet *sheet = builder->sheet;
  if (sheet->count == MAX_ROWS) {
    builder->failure = "it has more rows than the limit of 100000";
    return;
  }
  struct sheet_row *rows = array_with_room(sheet->rows, sheet->count, sizeof *rows);
  if (!rows) {
    builder->failure = "out of memory";
    return;
  }
  sheet->rows = rows;
  rows[sheet->count++] = builder->row;
  builder->row = (struct sheet_row){.number = builder->row.number};
}

static void end_row(int terminator, void *context) {
  struct builder *builder = context;
  bool ends_crlf = terminator == '\n' && builder->after_return && !builder->column;
  builder->after_return = terminator == '\r';
  builder->column = 0;
  if (builder->row.count && !builder->failure)
    keep_row(builder);
  builder->row.number += !ends_crlf;
}

/* libcsv would trim tabs, which may be the delimiter. */
static int is_space(unsigned char letter) {
  return letter == ' ';
}

int sheet_parse(const char *text, size_t size, char delimiter, struct sheet *sheet,
                struct error *error) {
  struct builder builder = {.sheet = sheet, .row.number = 1};
  struct csv_parser parser;
  csv_init(&parser, CSV_APPEND_NULL | CSV_REPALL_NL);
  csv_set_delim(&parser, delimiter);
  csv_set_space_func(&parser, is_space);
  csv_set_blk_size(&parser, size + 2);
  if (csv_parse(&parser, text, size, add_cell, end_row, &builder) != size)
    builder.failure = csv_strerror(csv_error(&parser));
  /* Strict only here: a stray quote in a cell is harmless, but an open one swallows rows. */
  csv_set_opts(&parser, csv_get_opts(&parser) | CSV_STRICT | CSV_STRICT_FINI);
  if (csv_fini(&parser, add_cell, end_row, &builder) != 0)
    sheet->unclosed_row = builder.row.number;
  csv_free(&parser);
  clear_row(&builder.row);
  return builder.failure ? error_set(error, "%s", builder.failure) : 0;
}

void sheet_clear(struct sheet *sheet) {
  for (size_t i = 0; i < sheet->count; i++)
    clear_row(&sheet->rows[i]);
  free(sheet->rows);
  *sheet = (struct sheet){0};
}

const char *sheet_cell(const struct sheet_row *row, int column) {
  return column >= 0 && column < row->count && row->cells[column] ? row->cells[column] : "";
}
