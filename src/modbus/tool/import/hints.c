#include "hints.h"

#include "words.h"

#include <stdio.h>
#include <string.h>

static bool key_mentions(const char *text, const char *list) {
  char key[KEY_SIZE];
  return mentions(key_of(text, key), list);
}

bool heading_suggests_scale(const char *heading) {
  return key_mentions(heading,
                      "scal skal factor faktor mult divi resol decimals decimalp precision "
                      "conver coeff exponent gain");
}

bool heading_suggests_encoding(const char *heading) {
  return key_mentions(heading,
                      "transform formula formel expression equation calc offset shift mask "
                      "signed vorzeichen swap endian byteorder wordorder invert encoding");
}

bool heading_suggests_remarks(const char *heading) {
  return key_mentions(heading,
                      "name desc beschreib comment kommentar remark bemerk note info detail");
}

bool heading_suggests_limits(const char *heading) {
  static struct pattern limits = {
      .text = "^((min|max|minimum|maximum|default|initial|lower|upper)(value|limit)?|"
              "(value|data)?range|step(size)?)$"};
  char key[KEY_SIZE];
  return matches(&limits, bare_key_of(heading, key), NULL, 0);
}

bool heading_is_harmless(const char *heading) {
  char key[KEY_SIZE];
  return strcmp(heading, "#") == 0 || key_mentions(heading, "version firmware interval") ||
         is_listed(key_of(heading, key),
                   "no nr num sn index id deviceid slaveid unitid slave page group category poll");
}

bool may_show_fraction(const char *text) {
  static struct pattern fraction = {
      .text = "^[-+]?[0-9]+(\\.[0-9]*|,[0-9]?)[1-9]$|[x#]\\.[x#]|"
              "(=|\\.\\.|…|~|[0-9] ?(-|–|to)) ?[-+]?[0-9]+(\\.[0-9]+|,[0-9]{1,2})($|[^0-9=.])"};
  return matches(&fraction, text, NULL, 0);
}

bool may_name_bit(const char *text) {
  static struct pattern bit = {.text = "\\bbit ?[0-9]"};
  return matches(&bit, text, NULL, 0);
}

bool names_a_state(const char *name) {
  static struct pattern state = {
      .text = "(status|state|mode|fault|error|detected|leak|code|count|word|flags)[ _0-9]*$"};
  return matches(&state, name, NULL, 0);
}

bool may_name_scale(const char *text) {
  static struct pattern scale = {
      .text =
          "(\\bx|×|\\*|/|÷|\\b(by|times|factor|scale|gain)[ :=]*) ?10+([^0-9/]|$)|\\b10+ ?(x\\b|×)|"
          "(^|[^0-9a-z.,]|\\bx)0[.,]0*1([^0-9]|$)|\\b10\\^|\\b(tenth|hundredth|thousandth)s|"
          "decimal place|\\b(multipl[yi]|divided? by|scaled)|\\bbcd\\b"};
  static struct pattern in_words = {
      .text =
          "\\bdivide\\b|\\b([1-9]|one|two|three|implied) decimals?\\b|\\b(tenth|hundredth) of|"
          "10+ths|\\b(deci|centi)-?(deg|volt|amp|bar)|zehntel|hundertstel|nachkomma|fixed.point"};
  static struct pattern formula = {
      .text = "\\b(raw|value|wert) ?(\\*|/|×|÷|x) ?[0-9]|(\\bx|×|\\*) ?0[.,][0-9]|"
              "(_x|div|mul)_?10+$|\\b(resolution|lsb|faktor|durch)[ :=]+(0[.,][0-9]|10)|"
              "[0-9] ?[^ 0-9]* ?(/|per )(bit|lsb|count|digit)\\b|(\\(|\\[|\\bin )0[.,][0-9]|"
              "[0-9] ?(means|->|→) ?-?[0-9]+[.,][0-9]|\\b10+ ?= ?1\\b|\\b1e-0?[1-9]"};
  return matches(&scale, text, NULL, 0) || matches(&in_words, text, NULL, 0) ||
         matches(&formula, text, NULL, 0) || may_name_shift(text);
}

bool may_name_shift(const char *text) {
  static struct pattern shift = {
      .text = "\\boffset[ :=of]*[-+]?[0-9]|\\b(raw|value) ?[-+] ?[1-9][0-9.]*($|[ )])"};
  return matches(&shift, text, NULL, 0);
}

bool may_name_half(const char *text) {
  static struct pattern half = {
      .text = "(^|[^a-z])((hi(gh)?|lo(w)?|upper|lower).?(word|byte)|[lm]sw)($|[^a-z])"};
  return matches(&half, text, NULL, 0);
}

bool may_say_zero_is_alarm(const char *text) {
  static struct pattern inverted = {
      .text = "\\b0 ?[-=:] ?(leak|alarm|wet|fault)|\\b1 ?[-=:] ?(ok|normal|dry|no)\\b|active.low"};
  return matches(&inverted, text, NULL, 0);
}

bool may_name_numbering(const char *text) {
  static struct pattern numbering = {
      .text = "\\b([01]|zero|one).?(based|indexed)|\\bbase.?[01]\\b|\\bsubtract (1|one)\\b"};
  return matches(&numbering, text, NULL, 0);
}

bool may_name_another_order(const char *text) {
  static struct pattern another = {
      .text = "little.?endian|(byte|word).?swap|swapped|\\b(cdab|badc|dcba)\\b|"
              "(low(er)?.?(order.)?(word|register|byte)|ls[wb]).{0,12}first|"
              "least.significant.(word|register)|low.word.{0,8}lower|\\blsw.{1,3}msw|"
              "\\blow?.hi(gh)?.(word|order)|^lo.hi$|reversed?.(word|byte)|intel.(format|order)"};
  static struct pattern any = {.text = "endian|(byte|word).?order|reihenfolge"};
  static struct pattern usual = {.text = "big.?endian|abcd|(high.?word|msw).?first"};
  return matches(&another, text, NULL, 0) ||
         (matches(&any, text, NULL, 0) && !matches(&usual, text, NULL, 0));
}

bool may_name_hexadecimal(const char *text) {
  static struct pattern hexadecimal = {.text = "\\bhex(adecimal)?\\b"};
  return matches(&hexadecimal, text, NULL, 0);
}

struct fields {
  int count;
  bool has_number, has_type;
};

static struct fields split(const char *cell, const char *separators) {
  struct fields fields = {0};
  for (size_t length; *cell; cell += length + (cell[length] != '\0')) {
    char field[KEY_SIZE];
    cell += strspn(cell, " \"");
    length = strcspn(cell, separators);
    snprintf(field, sizeof field, "%.*s", (int)length, cell);
    field[strcspn(field, "\"")] = '\0';
    fields.count++;
    fields.has_number |= is_number(field);
    /* A line break has become a space, between one row's type and the next one's address. */
    char *space = strrchr(field, ' ');
    if (space && is_number(space + 1))
      *space = '\0';
    bool is_type = is_numeric_type(field);
    fields.has_number |= is_type && space && !*space;
    fields.has_type |= is_type;
  }
  return fields;
}

bool may_be_row(const char *cell, bool is_alone) {
  static const char *const separators[] = {";", ",", "|", NULL};
  for (const char *const *separator = separators; *separator; separator++) {
    if (!strstr(cell, *separator) || is_number(cell))
      continue;
    struct fields fields = split(cell, *separator);
    if (fields.has_number && (is_alone ? fields.count > 1 : fields.has_type && fields.count > 2))
      return true;
  }
  return false;
}

bool may_be_row_with_spaces(const char *cell) {
  static struct pattern leading_address = {.text = "^(0x[0-9a-f]+|[0-9]{5,6}) "};
  struct fields fields = split(cell, " ");
  return (fields.has_number && fields.has_type) || matches(&leading_address, cell, NULL, 0);
}

enum mb_table table_in_title(const char *title) {
  static struct pattern names[] = {
      [MB_COILS] = {.text = "^[0-9. ]*coils( ?\\(.*\\))?:?$"},
      [MB_DISCRETE_INPUTS] = {.text = "discrete.?input"},
      [MB_HOLDING_REGISTERS] = {.text = "holding.?reg"},
      [MB_INPUT_REGISTERS] = {.text = "^[0-9. ]*((modbus|read) )?input.?reg"}};
  static struct pattern function = {.text = "\\((fc|function( code)?) ?(0x)?0?([1-4])\\)"};
  regmatch_t groups[5];
  enum mb_table found = matches(&function, title, groups, 5) ? title[groups[4].rm_so] - '0' : 0;
  for (enum mb_table table = MB_COILS; table <= MB_INPUT_REGISTERS; table++) {
    if (!matches(&names[table], title, NULL, 0))
      continue;
    if (found && found != table)
      return 0;
    found = table;
  }
  return found;
}

enum leak_hint leak_hint_in(const char *name) {
  static struct pattern alarm = {
      .text = "^((water|coolant|liquid|fluid).)?leak(age)?(.(detected|alarm))?[ _#]*[0-9]*$"};
  static struct pattern other = {
      .text = "(^|[^a-z])(no|ok|normal|healthy|(en|dis)abled?|reset|ack|mask|current)([^a-z]|$)"};
  if (!strcasestr(name, "leak") || matches(&other, name, NULL, 0))
    return NO_LEAK;
  return matches(&alarm, name, NULL, 0) ? LEAK_ALARM : LEAK_MENTIONED;
}
