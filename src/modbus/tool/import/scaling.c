/* Scales, shifts and units, with a decimal point or a decimal comma. */
#include "import.h"

#include "base/parse.h"
#include "base/text.h"
#include "hints.h"
#include "words.h"

#include <math.h>
#include <string.h>

#define DIGITS "0123456789"
#define SCALE_QUESTION                                                                             \
  "vendors mean different things by such a scale; add --scale multiply, --scale divide, "          \
  "--scale exponent (of ten) or --scale decimals"

/* The mark that the number at the start of `text` proves. "1,000" proves none, and sets `open`. */
static enum decimal_mark mark_in(const char *text, bool *open) {
  text += strcspn(text, DIGITS ".,");
  size_t head = strspn(text, DIGITS);
  *open = false;
  if (text[head] != '.' && text[head] != ',')
    return MARK_UNKNOWN;
  size_t tail = strspn(text + head + 1, DIGITS);
  *open = tail == 3 && head >= 1 && head <= 3 && text[0] != '0';
  if (*open || !tail)
    return MARK_UNKNOWN;
  return text[head] == '.' ? POINT : COMMA;
}

void scaling_settle_mark(struct import *import) {
  bool seen[COMMA + 1] = {false}, open;
  for (size_t i = 0; i < import->entry_count; i++) {
    seen[mark_in(import->entries[i].cells[SCALE], &open)] = true;
    seen[mark_in(import->entries[i].cells[SHIFT], &open)] = true;
  }
  if (!import->decimal_mark && seen[POINT] != seen[COMMA])
    import->decimal_mark = seen[POINT] ? POINT : COMMA;
}

/* Returns NaN once it has asked about the text. */
static double read_decimal(struct import *import, const struct import_entry *entry,
                           const char *text, enum role role) {
  bool open;
  enum decimal_mark mark = mark_in(text, &open);
  if (open && !import->decimal_mark)
    ASK(import, entry->row,
        "a number such as 1%c000 may be a fraction or thousands; add --decimal point or --decimal "
        "comma",
        *strpbrk(text, ".,"));
  if (open)
    mark = import->decimal_mark;
  char plain[64] = "";
  for (const char *letter = text; *letter; letter++) {
    if (*letter == ' ' && strspn(letter + 1, DIGITS) == 3) /* between thousands */
      continue;
    bool is_mark = *letter == '.' || *letter == ',';
    if (!is_mark || !open || *letter == (mark == POINT ? '.' : ','))
      TEXT_APPEND(plain, "", "%c", is_mark ? '.' : *letter);
  }
  double value;
  struct error error;
  if (!strpbrk(text, "xX") && parse_number(plain, -1e30, 1e30, &value, &error) == 0)
    return value;
  ASK(import, entry->row, "the %s \"%.64s\" is not a fixed number; correct the row" OR_SKIP,
      role_names[role], entry->cells[role]);
  return NAN;
}

static double scale_from(enum scaling scaling, double number) {
  if (scaling == DIVIDE)
    return 1 / number;
  if (scaling == EXPONENT)
    return pow(10, number);
  return scaling == DECIMALS ? pow(10, -number) : number;
}

/* "/10", "1/10" and "10^-1" say how they scale, and 0.1 multiplies. But 10 and "x10" mean "times
 * ten" for some vendors and "in tenths" for others, so they need a `scaling`. */
static double read_factor(struct import *import, const struct import_entry *entry, const char *text,
                          enum role role, enum scaling scaling) {
  static const struct {
    const char *prefix;
    enum scaling scaling;
  } signs[] = {{"x", SCALING_UNKNOWN}, {"×", SCALING_UNKNOWN}, {"*", SCALING_UNKNOWN},
               {"/", DIVIDE},          {"÷", DIVIDE},          {"1/", DIVIDE},
               {"10^", EXPONENT}};
  for (size_t i = 0; i < COUNT_OF(signs); i++) {
    if (strncasecmp(text, signs[i].prefix, strlen(signs[i].prefix)) != 0)
      continue;
    text += strlen(signs[i].prefix);
    if (signs[i].scaling)
      scaling = signs[i].scaling;
  }
  double number = read_decimal(import, entry, text, role);
  double scale = scale_from(scaling, number);
  if (!scaling && (number <= 0 || number > 1))
    ASK(import, entry->row, SCALE_QUESTION);
  else if (!isnan(number) && !isnormal(scale))
    ASK(import, entry->row, "the %s \"%.64s\" gives no usable factor; check it and --scale" OR_SKIP,
        role_names[role], entry->cells[role]);
  return scale;
}

static enum scaling scaling_of(const struct import *import, const struct section *section) {
  char heading[KEY_SIZE];
  bare_key_of(section_heading(section, section->columns[SCALE]), heading);
  if (import->scaling)
    return import->scaling;
  if (is_listed(heading, "multiplier resolution auflösung"))
    return MULTIPLY;
  if (is_listed(heading, "divisor divider divisionfactor"))
    return DIVIDE;
  if (is_listed(heading, "exponent"))
    return EXPONENT;
  return is_listed(heading, "decimals decimalplaces") ? DECIMALS : SCALING_UNKNOWN;
}

/* A unit may carry the scale: "0.1 V" or "V/10". */
static void read_unit(struct import *import, struct import_entry *entry) {
  struct unit_parts parts;
  if (!unit_split(entry->cells[UNIT], &parts)) {
    ASK(import, entry->row, "the unit \"%.64s\" is unclear; write it like \"0.1 kW\"" OR_SKIP,
        entry->cells[UNIT]);
    return;
  }
  TEXT_COPY(entry->unit, parts.name);
  if (!*parts.factor)
    return;
  bool is_bare = strchr(DIGITS ".,", *parts.factor);
  double factor =
      read_factor(import, entry, parts.factor, UNIT, is_bare ? MULTIPLY : import->scaling);
  if ((factor != 1 || !*parts.name) && entry->scale != 1)
    ASK(import, entry->row,
        "both the scale and the unit have a factor; remove one that only repeats the other, or "
        "make them one");
  entry->scale *= factor;
  entry->states_scale = true;
}

/* A heading is known by the words before its brackets, as in "Unit (x0.1)" or "Scale (10^n)". */
static void check_headings(struct import *import, const struct import_entry *entry) {
  const struct section *section = entry->section;
  const char *unit = section_heading(section, section->columns[UNIT]);
  const char *scale = section_heading(section, section->columns[SCALE]);
  if (!entry->states_scale && may_name_scale(unit))
    ASK(import, section->header, "\"%.64s\" may give a scale; write that in a Scale column", unit);
  bool is_times_one = entry->scale == 1 && !is_blank(entry->cells[SCALE]);
  if (is_times_one && !import->scaling && strstr(scale, "10^"))
    ASK(import, entry->row, SCALE_QUESTION);
}

void scaling_apply(struct import *import, struct import_entry *entry) {
  entry->scale = 1;
  entry->states_scale = !is_blank(entry->cells[SCALE]);
  if (entry->states_scale)
    entry->scale =
        read_factor(import, entry, entry->cells[SCALE], SCALE, scaling_of(import, entry->section));
  read_unit(import, entry);
  check_headings(import, entry);
  if (!is_blank(entry->cells[SHIFT]))
    entry->shift = read_decimal(import, entry, entry->cells[SHIFT], SHIFT);
  entry->conversion = unit_conversion(entry->unit, entry->cells[NAME]);
}
