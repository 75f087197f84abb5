#include "base/grid.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void blank_controls(char *text) {
  for (unsigned char *byte = (unsigned char *)text; *byte; byte++) {
    if (byte[0] == 0xc2 && byte[1] >= 0x80 && byte[1] <= 0xa0) /* U+0080 to the no-break space */
      byte[0] = byte[1] = ' ';
    if (*byte < ' ' || *byte == 0x7f)
      *byte = ' ';
  }
}

int grid_open(struct grid *grid, const char *alignment, const char *headings, struct error *error) {
  *grid = (struct grid){alignment, .gap = 2};
  grid->cells = open_memstream(&grid->text, &grid->size);
  if (!grid->cells)
    return error_no_memory(error);
  for (const char *rest = headings; rest; rest = strchr(rest, '|') ? strchr(rest, '|') + 1 : NULL)
    grid_add(grid, "%.*s", (int)strcspn(rest, "|"), rest);
  return 0;
}

void grid_add(struct grid *grid, const char *format, ...) {
  char text[1024];
  va_list args;
  va_start(args, format);
  vsnprintf(text, sizeof text, format, args);
  va_end(args);
  blank_controls(text);
  fputc('0' + (int)grid->tone, grid->cells);
  fwrite(text, strlen(text) + 1, 1, grid->cells);
}

static int width_of(const char *text) {
  size_t letters = mbstowcs(NULL, text, 0);
  return (int)(letters == (size_t)-1 ? strlen(text) : letters);
}

static bool has_own_line(const struct grid *grid, size_t column, const char *text) {
  return !column && grid->longest_label && width_of(text) > grid->longest_label;
}

static void measure_columns(const struct grid *grid, int *widths) {
  size_t column = 0;
  for (const char *cell = grid->text; cell < grid->text + grid->size; cell += strlen(cell) + 1) {
    if (!has_own_line(grid, column, cell + 1))
      widths[column] = MAX(widths[column], width_of(cell + 1));
    column = (column + 1) % strlen(grid->alignment);
  }
}

static void print_cells(const struct grid *grid) {
  int widths[GRID_MAX_COLUMNS] = {0};
  measure_columns(grid, widths);
  size_t column = 0;
  int spaces = grid->indent; /* held back, so that no line ends in any */
  for (const char *cell = grid->text; cell < grid->text + grid->size; cell += strlen(cell) + 1) {
    const char *text = cell + 1;
    if (has_own_line(grid, column, text)) {
      terminal_say(TONE_PLAIN, "%*s%s", grid->indent, "", text);
      text = "";
    }
    int padding = widths[column] - width_of(text);
    int before = grid->alignment[column] == 'r' ? padding : 0;
    spaces += before;
    if (*text) {
      printf("%*s", spaces, "");
      terminal_print((enum tone)(*cell - '0'), text);
      spaces = 0;
    }
    spaces += padding - before + grid->gap;
    if (!grid->alignment[++column]) {
      putchar('\n');
      column = 0;
      spaces = grid->indent;
    }
  }
}

int grid_print(struct grid *grid, struct error *error) {
  int status = fclose(grid->cells) == 0 ? 0 : error_no_memory(error);
  if (status == 0)
    print_cells(grid);
  free(grid->text);
  return status;
}
