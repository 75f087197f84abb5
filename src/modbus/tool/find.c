/* A match must round to the display's last digit: a wrong address with a wrong byte order often
 * comes close, as it still holds the float's leading half. */
#include "registers.h"

#include "base/array.h"
#include "base/parse.h"
#include "base/text.h"
#include "modbus/manual.h"

#include <math.h>
#include <string.h>

#define MAX_SHOWN 40

/* Each list ends with 0. Power supplies use binary fractions. */
static const double float_scales[] = {1, 1e-3, 1e3, 0.01, 100, 0.1, 10, 0};
static const double long_scales[] = {1, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6, 10, 100, 1e3, 0};
static const double word_scales[] = {1,      0.1,    0.01,   1e-3,    1e-4,   10,     100,
                                     1e3,    0x1p-1, 0x1p-2, 0x1p-3,  0x1p-4, 0x1p-5, 0x1p-6,
                                     0x1p-7, 0x1p-8, 0x1p-9, 0x1p-10, 0};
static const double no_scales[] = {1, 0};

/* The likelier come first, which is how equally close matches are ordered. */
static const struct candidate {
  const char *type;
  int bits;
  const double *scales;
} candidates[] = {
    {"Float", 32, float_scales}, {"Uint16", 16, word_scales}, {"Int16", 16, word_scales},
    {"Uint32", 32, long_scales}, {"Int32", 32, long_scales},  {"Double", 64, float_scales},
    {"Uint64", 64, long_scales}, {"Int64", 64, long_scales},  {"Float16", 16, no_scales},
    {"Uint8H", 8, no_scales},    {"Int8H", 8, no_scales},     {"Uint8L", 8, no_scales},
    {"Int8L", 8, no_scales}};

struct match {
  struct mb_span span;
  const struct candidate *candidate;
  enum mb_order order;
  int scale_rank;
  double scale, value;
  bool exact;
};

struct search {
  const struct sought *sought;
  size_t count;
  struct match *matches;
};

int sought_parse(const char *text, struct sought *sought, struct error *error) {
  char number[64];
  TEXT_COPY(number, text);
  char *mark = strpbrk(number, ".,");
  size_t decimals = mark ? strspn(mark + 1, "0123456789") : 0;
  if (mark && *mark == ',' && decimals == 3)
    return error_set(error, "write %s with a decimal point, or with no comma", text);
  if (mark)
    *mark = '.';
  if (number[strspn(number, "+-.0123456789 ")])
    return error_set(error, "\"%s\" is not a plain number such as 31.4", text);
  sought->text = text;
  sought->tolerance = 0.5 * pow(10, -(double)decimals);
  return parse_number(number, -INFINITY, INFINITY, &sought->value, error);
}

static int try_scales(struct search *search, struct match match, struct mb_number number) {
  const struct sought *sought = search->sought;
  const double *scales = match.candidate->scales;
  for (int i = 0; scales[i]; i++) {
    match.scale_rank = i;
    match.scale = scales[i];
    match.value = mb_to_gauge(&(struct mb_format){.scale = scales[i]}, number);
    double distance = fabs(match.value - sought->value);
    if (!(distance <= sought->tolerance * (1 + 1e-9)))
      continue;
    match.exact = distance <= 1e-7 * fabs(sought->value);
    struct match *matches = array_with_room(search->matches, search->count, sizeof match);
    if (!matches)
      return -1;
    search->matches = matches;
    matches[search->count++] = match;
    if (!sought->value) /* every smaller scale would match too */
      break;
  }
  return 0;
}

static int try_address(struct search *search, const struct registers *registers, int address) {
  for (size_t i = 0; i < COUNT_OF(candidates); i++) {
    const struct candidate *candidate = &candidates[i];
    for (enum mb_order order = 0; order < MB_ORDERS; order++) {
      struct mb_number number;
      bool repeats_another = (candidate->bits == 16 && !mb_order_fits_one_register(order)) ||
                             (candidate->bits == 8 && order != MB_ABCD);
      if (repeats_another || !registers_decode(registers, address, candidate->type, order, &number))
        continue;
      if (number.kind == MB_SIGNED && number.integer >= 0) /* listed as unsigned */
        continue;
      struct match match = {
          .span = {registers->span.table, address, 1}, .candidate = candidate, .order = order};
      if (try_scales(search, match, number) < 0)
        return -1;
    }
  }
  return 0;
}

static int compare_matches(const void *left, const void *right) {
  const struct match *a = left, *b = right;
  if (a->exact != b->exact)
    return b->exact - a->exact;
  if (a->candidate != b->candidate)
    return (int)(a->candidate - b->candidate);
  if (a->order != b->order)
    return (int)a->order - (int)b->order;
  if (a->scale_rank != b->scale_rank)
    return a->scale_rank - b->scale_rank;
  return mb_span_compare(&a->span, &b->span);
}

static int print_matches(const struct search *search, struct error *error) {
  struct grid grid;
  if (grid_open(&grid, "rrlllrr",
                "RegisterBase|manual|RegisterCmd|RegisterType|ByteOrder|Scale|gives", error) < 0)
    return -1;
  bool may_be_signed = false;
  for (size_t i = 0; i < search->count && i < MAX_SHOWN; i++) {
    const struct match *match = &search->matches[i];
    char manual[16];
    grid_add(&grid, "%d", match->span.address);
    grid_add(&grid, "%s", mb_manual_format(match->span, manual));
    grid_add(&grid, "%s", mb_command_name(match->span.table));
    grid_add(&grid, "%s", match->candidate->type);
    grid_add(&grid, "%s", mb_order_names[match->order]);
    grid_add(&grid, match->scale < 1e-4 ? "%.1e" : "%.10g",
             match->scale); /* collectd splits 1e-05 */
    grid_add(&grid, "%.7g", match->value);
    may_be_signed |= *match->candidate->type == 'U';
  }
  if (grid_print(&grid, error) < 0)
    return -1;
  if (search->count > MAX_SHOWN)
    printf("and %zu more\n", search->count - MAX_SHOWN);
  if (search->count == 1)
    printf("\nOne way gives %s.\n", search->sought->text);
  else
    printf("\nSeveral ways (%zu) give %s, so none is certain. Search again when the\n"
           "display shows another number, and take the way that is in both lists.\n",
           search->count, search->sought->text);
  if (may_be_signed)
    puts("If the value can fall below zero, write Int for Uint.");
  return 0;
}

int registers_find(const struct registers ranges[], int count, const struct sought *sought,
                   struct error *error) {
  struct search search = {.sought = sought};
  int status = 0;
  for (const struct registers *range = ranges; range < ranges + count; range++)
    for (int i = 0; i < range->span.count && status == 0; i++)
      if (try_address(&search, range, range->span.address + i) < 0)
        status = error_no_memory(error);
  if (status == 0 && search.count) {
    qsort(search.matches, search.count, sizeof *search.matches, compare_matches);
    status = print_matches(&search, error);
  } else if (status == 0) {
    printf("Nothing here gives %s. Try more addresses, or fewer decimals if it keeps changing.\n",
           sought->text);
  }
  free(search.matches);
  return status < 0 ? -1 : (int)search.count;
}
