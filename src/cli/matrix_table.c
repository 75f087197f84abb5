#include "matrix_table.h"

#include "base/grid.h"
#include "base/text.h"
#include "cli/table.h"
#include "report/words.h"

#include <math.h>
#include <string.h>

/* Past this only the worst links are listed. */
#define MAX_ENDPOINTS 17
#define MAX_LISTED 5
/* Columns of longer names are headed by numbers, which a key explains. */
#define MAX_NAME_COLUMNS 14
#define MAX_MEDIA 8
#define CORNER "from\\to"

struct legend {
  bool has_mark[MARK_LOW + 1];
  bool has_failed;
  struct error *error;
  bool has_gap;
  bool has_skip;
  bool lacks_reference;
  bool ends_in_a_line; /* the last test took one line, and no blank line follows it yet */
};

struct layout {
  const struct matrix *matrix;
  struct legend *legend;
  bool with_expected;
  bool is_numbered;
  int label_width;
  int gap;
  int widths[MAX_ENDPOINTS];
};

static int wider(int width, const char *text) {
  return (int)strlen(text) > width ? (int)strlen(text) : width;
}

static struct words cell_of(const struct link *link, double unit, bool with_expected) {
  struct words cell = {"-"};
  if (!link)
    return cell;
  if (link->reading.outcome == LINK_OK)
    cell = words_number(link->reading.value / unit);
  else if (link->reading.outcome == LINK_SKIPPED)
    TEXT_COPY(cell.text, "skip");
  else
    TEXT_COPY(cell.text, link_state_names[link->reading.outcome]);
  if (with_expected && link->reading.outcome == LINK_OK)
    TEXT_APPEND(cell.text, "/", "%s",
                link->history.expected ? words_number(link->history.expected / unit).text : "-");
  TEXT_APPEND(cell.text, "", "%s", mark_signs[matrix_mark(link)]);
  return cell;
}

/* Notes the cell's marks in the legend, and returns its tone. */
static enum tone note_marks(struct legend *legend, const struct link *link) {
  legend->has_gap |= !link;
  if (!link)
    return TONE_PLAIN;
  legend->lacks_reference |= link->reading.outcome == LINK_OK && !link->history.expected;
  legend->has_skip |= link->reading.outcome == LINK_SKIPPED;
  legend->has_mark[matrix_mark(link)] = true;
  return table_tone_of_mark(matrix_mark(link));
}

static struct words label_of(const struct layout *layout, const struct axis *axis, int index) {
  struct words label;
  if (layout->is_numbered && axis == &layout->matrix->columns)
    snprintf(label.text, sizeof label.text, "[%d]", index + 1);
  else
    TEXT_COPY(label.text, axis->names[index]);
  return label;
}

/* Sets the widths, and returns that of a whole row. */
static int measure(struct layout *layout) {
  const struct matrix *matrix = layout->matrix;
  layout->label_width = (int)strlen(CORNER);
  for (int row = 0; row < matrix->rows.count; row++)
    layout->label_width = wider(layout->label_width, matrix->rows.names[row]);
  int total = layout->label_width;
  for (int column = 0; column < matrix->columns.count; column++) {
    int width = wider(0, label_of(layout, &matrix->columns, column).text);
    for (int row = 0; row < matrix->rows.count; row++)
      width = wider(width,
                    cell_of(matrix->cells[row][column], matrix->unit, layout->with_expected).text);
    layout->widths[column] = width;
    total += layout->gap + width;
  }
  return total;
}

static struct layout choose_layout(const struct matrix *matrix, struct legend *legend) {
  struct layout layout = {.matrix = matrix, .legend = legend, .with_expected = true, .gap = 2};
  if (measure(&layout) <= TERMINAL_COLUMNS)
    return layout;
  for (int column = 0; column < matrix->columns.count; column++)
    layout.is_numbered |= strlen(matrix->columns.names[column]) > MAX_NAME_COLUMNS;
  layout.with_expected = false;
  if (measure(&layout) > TERMINAL_COLUMNS)
    layout.gap = 1;
  return layout;
}

static int print_band(const struct layout *layout, int first, int end, struct error *error) {
  const struct matrix *matrix = layout->matrix;
  char alignment[GRID_MAX_COLUMNS] = "l";
  memset(alignment + 1, 'r', end - first);
  struct grid grid;
  if (grid_open(&grid, alignment, CORNER, error) < 0)
    return -1;
  grid.gap = layout->gap;
  for (int column = first; column < end; column++)
    grid_add(&grid, "%s", label_of(layout, &matrix->columns, column).text);
  for (int row = 0; row < matrix->rows.count; row++) {
    grid.tone = TONE_PLAIN;
    grid_add(&grid, "%s", matrix->rows.names[row]);
    for (int column = first; column < end; column++) {
      const struct link *link = matrix->cells[row][column];
      grid.tone = note_marks(layout->legend, link);
      grid_add(&grid, "%s", cell_of(link, matrix->unit, layout->with_expected).text);
    }
  }
  return grid_print(&grid, error);
}

/* Columns that do not fit go on below, under their own heading. */
static void print_bands(const struct layout *layout) {
  const struct axis *columns = &layout->matrix->columns;
  for (int first = 0, end; first < columns->count; first = end) {
    int width = layout->label_width + layout->gap + layout->widths[first];
    for (end = first + 1; end < columns->count; end++) {
      width += layout->gap + layout->widths[end];
      if (width > TERMINAL_COLUMNS)
        break;
    }
    layout->legend->has_failed |= print_band(layout, first, end, layout->legend->error) < 0;
  }
  for (int column = 0; column < columns->count && layout->is_numbered; column++)
    terminal_say(TONE_PLAIN, "[%d] %s", column + 1, columns->names[column]);
}

struct range {
  const char *medium;
  double least, most;
};

static void append_range(char *text, size_t size, const struct range *range, double unit) {
  struct words least = words_number(range->least / unit);
  struct words most = words_number(range->most / unit);
  text_append(text, size, ", ", "%s%s%s", range->medium, *range->medium ? " " : "", least.text);
  if (strcmp(least.text, most.text) != 0)
    text_append(text, size, " to ", "%s", most.text);
}

/* For a table that has no room for them in its cells. */
static void print_expected(const struct matrix *matrix) {
  struct range ranges[MAX_MEDIA];
  int count = 0;
  for (size_t i = 0; i < matrix->link_count; i++) {
    const struct link *link = matrix->links[i];
    double expected = link->history.expected;
    int at = 0;
    while (at < count && strcmp(ranges[at].medium, link->medium) != 0)
      at++;
    if (!expected || at == MAX_MEDIA)
      continue;
    if (at == count)
      ranges[count++] = (struct range){link->medium, expected, expected};
    ranges[at].least = fmin(ranges[at].least, expected);
    ranges[at].most = fmax(ranges[at].most, expected);
  }
  char text[512] = "";
  for (int i = 0; i < count; i++)
    append_range(text, sizeof text, &ranges[i], matrix->unit);
  if (count)
    terminal_say(TONE_PLAIN, "expected: %s", text);
}

static void print_worst(const struct matrix *matrix, struct legend *legend) {
  terminal_say(TONE_HEADING, "%s, %s measured/expected", matrix->test, matrix->unit_name);
  terminal_say(TONE_PLAIN, "%s; the worst:", words_count(matrix->link_count, "link").text);
  for (size_t i = 0; i < matrix->link_count && i < MAX_LISTED; i++) {
    const struct link *link = matrix->links[i];
    terminal_say(note_marks(legend, link), "  %s to %s: %s", link->src, link->dst,
                 cell_of(link, matrix->unit, true).text);
  }
}

static void print_matrix(const struct matrix *matrix, struct legend *legend) {
  struct layout layout = choose_layout(matrix, legend);
  terminal_say(TONE_HEADING, "%s, %s %s", matrix->test, matrix->unit_name,
               layout.with_expected ? "measured/expected" : "measured");
  print_bands(&layout);
  if (!layout.with_expected)
    print_expected(matrix);
}

static void print_collective(const struct matrix *matrix, struct legend *legend) {
  const struct link *link = matrix->links[0];
  terminal_say(note_marks(legend, link), "%s, %s measured/expected: %s", matrix->test,
               matrix->unit_name, cell_of(link, matrix->unit, true).text);
}

static void print_test(const struct matrix *matrix, void *context) {
  struct legend *legend = context;
  const struct link *first = matrix->links[0];
  bool is_one_line = matrix->link_count == 1 && strcmp(first->src, first->dst) == 0;
  if (legend->ends_in_a_line && !is_one_line)
    putchar('\n');
  legend->ends_in_a_line = is_one_line;
  if (is_one_line) {
    print_collective(matrix, legend);
    return;
  }
  if (matrix_fits(matrix, MAX_ENDPOINTS))
    print_matrix(matrix, legend);
  else
    print_worst(matrix, legend);
  putchar('\n');
}

int matrix_table_print_all(const struct sweep *sweep, struct error *error) {
  struct legend legend = {.error = error};
  if (matrix_for_each(sweep, print_test, &legend, error) < 0 || legend.has_failed)
    return -1;
  if (legend.ends_in_a_line)
    putchar('\n');
  char text[256] = "";
  if (legend.has_mark[MARK_LOW])
    TEXT_APPEND(text, "; ", "! too slow or broken");
  if (legend.has_mark[MARK_DOUBT])
    TEXT_APPEND(text, "; ", "? low, but not proven");
  if (legend.has_skip)
    TEXT_APPEND(text, "; ", "skip not measured");
  if (legend.has_gap)
    TEXT_APPEND(text, "; ", "- no such reading");
  if (legend.lacks_reference)
    TEXT_APPEND(text, "; ", "/- no reference yet");
  if (*text)
    terminal_say(TONE_PLAIN, "Marks: %s.", text);
  return 0;
}
