/* The words that vendors use for types, byte orders and tables, and ways to match words. */
#ifndef MODBUS_WORDS_H
#define MODBUS_WORDS_H

#include "modbus/plan.h"

#include <regex.h>

#define KEY_SIZE 64

/* Lower-case letters and digits only, so that "Data Type" is "datatype". Returns `key`. */
const char *key_of(const char *text, char key[static KEY_SIZE]);

/* The same without what stands in brackets: "Address (hex)" is "address". */
const char *bare_key_of(const char *text, char key[static KEY_SIZE]);

/* Whether `key` is one of the words in `list`, which spaces separate. */
bool is_listed(const char *key, const char *list);

/* Whether one of them is a part of `key`. */
bool mentions(const char *key, const char *list);

/* An extended regular expression that ignores letter case. Make it static, with only `text` set. */
struct pattern {
  const char *text;
  bool is_compiled;
  regex_t regex;
};

bool matches(struct pattern *pattern, const char *text, regmatch_t groups[], size_t count);

/* Empty, or a placeholder such as "-" or "n/a". */
bool is_blank(const char *cell);
bool is_number(const char *cell);

/* Beside the values of enum mb_order. */
enum { ORDER_UNSTATED = -1, ORDER_OPEN = -2 };
int order_from_word(const char *text);

#define TYPE_BIT "Bit"
#define TYPE_SKIP "skip" /* text and the like, which is no number */

struct data_type {
  const char *name; /* a RegisterType, TYPE_BIT or TYPE_SKIP; or NULL */
  int order;
};

/* `registers` is the value's size, or 0. */
struct data_type type_from_word(const char *text, int registers);

/* For text that need not be a type at all, so that a letter or two do not count. */
bool is_numeric_type(const char *text);

/* Returns 0 for a word that it does not know. A bare number is taken as a function code. */
enum mb_table table_from_word(const char *text);

#endif
