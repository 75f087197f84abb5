/* What free text may mean: headings with no role, titles, names and remarks. */
#ifndef MODBUS_HINTS_H
#define MODBUS_HINTS_H

#include "modbus/plan.h"

bool heading_suggests_scale(const char *heading);
bool heading_suggests_encoding(const char *heading);
bool heading_suggests_remarks(const char *heading);
bool heading_suggests_limits(const char *heading);
bool heading_is_harmless(const char *heading);

bool may_name_scale(const char *text);
bool may_name_shift(const char *text);
bool may_name_half(const char *text); /* of a value, or of a register */
bool may_say_zero_is_alarm(const char *text);
bool may_name_numbering(const char *text);
/* As in "235 = 23.5 °C" or "0.0-100.0", which an integer with no scale cannot be. */
bool may_show_fraction(const char *text);
bool may_name_bit(const char *text);
bool names_a_state(const char *name);
bool may_name_another_order(const char *text);
bool may_name_hexadecimal(const char *text);

/* Whether one cell holds an address and more, between separators. Unless it `is_alone` in its row,
 * it takes a type too. */
bool may_be_row(const char *cell, bool is_alone);
/* The same between spaces, which is what tabs become. */
bool may_be_row_with_spaces(const char *cell);

/* The one table that a title names, or 0. */
enum mb_table table_in_title(const char *title);

enum leak_hint { NO_LEAK, LEAK_MENTIONED, LEAK_ALARM };
enum leak_hint leak_hint_in(const char *name);

#endif
