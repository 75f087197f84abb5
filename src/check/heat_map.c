/* Readings as heat maps and as tables. */
#include "html.h"

#include "base/text.h"
#include "report/matrix.h"

#include <math.h>

/* With more endpoints a cell has room only for its mark. */
#define MAX_WITH_NUMBERS 17
#define MAX_READINGS 12

static int percent_of(const struct link *link) {
  return (int)fmin(round(100 * link_ratio(link)), 999);
}

static const char *class_of(const struct link *link) {
  if (link->reading.outcome == LINK_SKIPPED)
    return "skipped";
  if (matrix_mark(link) != MARK_NONE)
    return matrix_mark(link) == MARK_LOW ? "low" : "doubt";
  if (!link_ratio(link))
    return "skipped";
  if (percent_of(link) >= 95)
    return "level0";
  return percent_of(link) >= 85 ? "level1" : "level2";
}

static struct quantity value_of(const struct link *link) {
  struct quantity value = link_quantity(link, link->reading.value);
  if (link->reading.outcome != LINK_OK)
    TEXT_COPY(value.text, link_state_names[link->reading.outcome]);
  return value;
}

static bool has_share(const struct link *link) {
  return link->reading.outcome == LINK_OK && link_ratio(link);
}

static void write_cell(FILE *file, const struct matrix *matrix, const struct link *link) {
  if (!link) {
    html(file, "<td></td>");
    return;
  }
  const char *sign = mark_signs[matrix_mark(link)];
  html(file, "<td class=\"%s\" title=\"%s to %s: %s", class_of(link), link->src, link->dst,
       value_of(link).text);
  if (has_share(link))
    html(file, ", expected %s", link_quantity(link, link->history.expected).text);
  html(file, "\">");
  if (!matrix_fits(matrix, MAX_WITH_NUMBERS))
    html(file, "%s", sign);
  else if (link->reading.outcome == LINK_SKIPPED)
    html(file, "skip");
  else if (link->reading.outcome != LINK_OK)
    html(file, "%s%s", value_of(link).text, sign);
  else
    html(file, "%s%s", words_number(link->reading.value / matrix->unit).text, sign);
  if (has_share(link) && matrix_fits(matrix, MAX_WITH_NUMBERS))
    html(file, "<small>%d%%</small>", percent_of(link));
  else if (link->reading.outcome == LINK_OK && matrix_fits(matrix, MAX_WITH_NUMBERS))
    html(file, "<small>no reference</small>");
  html(file, "</td>");
}

static void write_matrix(FILE *file, const struct matrix *matrix) {
  html(file, "<table class=\"heat%s\"><tr><td></td>",
       matrix_fits(matrix, MAX_WITH_NUMBERS) ? "" : " dense");
  for (int column = 0; column < matrix->columns.count; column++)
    html(file, "<th scope=\"col\">%s</th>", matrix->columns.names[column]);
  for (int row = 0; row < matrix->rows.count; row++) {
    html(file, "</tr>\n<tr><th scope=\"row\">%s</th>", matrix->rows.names[row]);
    for (int column = 0; column < matrix->columns.count; column++)
      write_cell(file, matrix, matrix->cells[row][column]);
  }
  html(file, "</tr></table>");
}

static void write_reading(FILE *file, const struct link *link) {
  html(file, "<tr><td>%s to %s</td><td>%s</td><td class=\"number\">%s</td>", link->src, link->dst,
       link->test, value_of(link).text);
  if (has_share(link))
    html(file, "<td class=\"number\">%s</td><td class=\"number %s\">%d%%%s</td><td>%s</td>",
         link_quantity(link, link->history.expected).text, class_of(link), percent_of(link),
         mark_signs[matrix_mark(link)], link->history.expected_from);
  else
    html(file, "<td colspan=\"3\">%s</td>",
         *link->reading.reason ? link->reading.reason : "no reference");
  html(file, "</tr>\n");
}

void readings_write(FILE *file, const struct link *const *links, size_t count) {
  html(file, "<table class=\"readings\"><tr><th>link</th><th>test</th><th>measured</th>"
             "<th>expected</th><th>share</th><th>expected from</th></tr>\n");
  for (size_t i = 0; i < count && i < MAX_READINGS; i++)
    write_reading(file, links[i]);
  html(file, "</table>");
  if (count > MAX_READINGS)
    html(file, "<p class=\"note\">These are the worst %d of %d.</p>", MAX_READINGS, (int)count);
}

static void write_test(const struct matrix *matrix, void *file) {
  html(file, "<figure><figcaption>%s, %s</figcaption>", matrix->test, matrix->unit_name);
  if (matrix_fits(matrix, MATRIX_MAX_ENDPOINTS))
    write_matrix(file, matrix);
  else
    readings_write(file, matrix->links, matrix->link_count);
  html(file, "</figure>\n");
}

int heat_maps_write(FILE *file, const struct sweep *sweep, struct error *error) {
  html(file, "<div class=\"maps\">");
  int status = matrix_for_each(sweep, write_test, file, error);
  html(file, "</div>\n");
  return status;
}
