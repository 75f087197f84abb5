#include "words.h"

#include "base/parse.h"
#include "modbus/value.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *squeeze(const char *text, size_t length, char *key, size_t size) {
  size_t used = 0;
  for (size_t i = 0; i < length && used < size - 1; i++) {
    unsigned char letter = text[i];
    if (isalnum(letter) || letter >= 0x80)
      key[used++] = (char)tolower(letter);
  }
  key[used] = '\0';
  return key;
}

const char *key_of(const char *text, char key[static KEY_SIZE]) {
  return squeeze(text, strlen(text), key, KEY_SIZE);
}

const char *bare_key_of(const char *text, char key[static KEY_SIZE]) {
  return squeeze(text, strcspn(text, "(["), key, KEY_SIZE);
}

bool is_listed(const char *key, const char *list) {
  size_t wanted = strlen(key);
  for (size_t length; *list; list += length + (list[length] == ' ')) {
    length = strcspn(list, " ");
    if (length == wanted && strncmp(list, key, length) == 0)
      return true;
  }
  return false;
}

bool mentions(const char *key, const char *list) {
  for (size_t length; *list; list += length + (list[length] == ' ')) {
    length = strcspn(list, " ");
    if (memmem(key, strlen(key), list, length))
      return true;
  }
  return false;
}

bool matches(struct pattern *pattern, const char *text, regmatch_t groups[], size_t count) {
  /* The patterns are fixed, so only a lack of memory fails; and to carry on would miss a doubt. */
  if (!pattern->is_compiled &&
      regcomp(&pattern->regex, pattern->text, REG_EXTENDED | REG_ICASE) != 0)
    abort();
  pattern->is_compiled = true;
  return regexec(&pattern->regex, text, count, groups, 0) == 0;
}

bool is_blank(const char *cell) {
  char key[KEY_SIZE];
  return !strpbrk(cell, "%?*\"") && (!*key_of(cell, key) || is_listed(key, "na none – —"));
}

bool is_number(const char *cell) {
  static struct pattern number = {.text =
                                      "^[-+]?([0-9][0-9., ]*|[0134]x[0-9a-f]+|[0-9][0-9a-f]*h)$"};
  return *cell && strchr("0123456789+-", *cell) && matches(&number, cell, NULL, 0);
}

/* "Little endian" and "swapped" are open: vendors mean several orders by them. */
static int order_from_key(const char *key) {
  static const char *const words[] = {
      [MB_ABCD] =
          "abcd ab abcdefgh 1234 big bigendian be msw mswfirst msbfirst highwordfirst highfirst",
      [MB_CDAB] =
          "cdab ghefcdab 3412 sw wordswap wordswapped bigendianwordswap lsw lswfirst lowwordfirst",
      [MB_BADC] = "badc ba badcfehg 2143 sb byteswap byteswapped bigendianbyteswap",
      [MB_DCBA] = "dcba hgfedcba 4321"};
  for (int order = 0; order < MB_ORDERS; order++)
    if (is_listed(key, words[order]))
      return order;
  bool is_open = is_listed(key, "le little littleendian swap swapped inverse reverse reversed");
  return is_open ? ORDER_OPEN : ORDER_UNSTATED;
}

int order_from_word(const char *text) {
  char key[KEY_SIZE];
  return order_from_key(key_of(text, key));
}

/* Takes the size out of a key such as "uint16t" or "32bitfloat". Returns it, or 0. */
static int remove_bits(char *key) {
  static const char *const sizes[] = {"16", "32", "64"};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    char *size = strstr(key, sizes[i]);
    if (!size)
      continue;
    char *rest = size + 2;
    if (strncmp(rest, "bit", 3) == 0)
      rest += strcmp(rest, "bits") == 0 ? 4 : 3;
    memmove(size, rest, strlen(rest) + 1);
    return 16 << i;
  }
  return 0;
}

static const char *type_from_key(char *key, int registers) {
  static const char *const unsigned_types[] = {"Uint16", "Uint32", "Uint64"};
  static const char *const signed_types[] = {"Int16", "Int32", "Int64"};
  static const char *const float_types[] = {"Float16", "Float", "Double"};
  static const struct {
    const char *const *types;
    int usual_bits; /* 0 where it differs by vendor */
    const char *words;
  } kinds[] = {{unsigned_types, 0,
                "u uint uintt intu uns unsigned unsignedint unsignedinteger integerunsigned "
                "intunsigned enum enumeration bitfield bitmap bitmask acc"},
               {unsigned_types, 16, "word ushort unsignedshort unsignedword"},
               {unsigned_types, 32, "dword udint ulong unsignedlong"},
               {unsigned_types, 64, "ulint lword qword"},
               {signed_types, 0,
                "i s int intt ints sint integer long signed signedint signedinteger "
                "integersigned intsigned"},
               {signed_types, 16, "short signedshort signedword"},
               {signed_types, 32, "dint signedlong"},
               {signed_types, 64, "lint"},
               {float_types, 0, "f fp"},
               {float_types, 16, "half"},
               {float_types, 32,
                "float real single floatingpoint ieee754 ieeefloat ieee754float floatieee754"},
               {float_types, 64, "double lreal"}};
  int stated_bits = remove_bits(key);
  for (size_t i = 0; i < COUNT_OF(kinds); i++) {
    if (!is_listed(key, kinds[i].words))
      continue;
    int bits = stated_bits ? stated_bits : kinds[i].usual_bits;
    if (!bits)
      bits = 16 * registers;
    return bits == 16 || bits == 32 || bits == 64 ? kinds[i].types[bits / 32] : NULL;
  }
  return NULL;
}

static const char *special_type(const char *key) {
  static const char *const bytes[] = {"Int8H", "Int8L", "Uint8H", "Uint8L"};
  for (size_t i = 0; i < COUNT_OF(bytes); i++)
    if (strcasecmp(key, bytes[i]) == 0)
      return bytes[i];
  if (is_listed(key, "bit bool boolean binary digital coil"))
    return TYPE_BIT;
  char stem[KEY_SIZE];
  snprintf(stem, sizeof stem, "%.*s", (int)strcspn(key, "0123456789"), key);
  bool is_text =
      is_listed(stem, "skip string stringle str ascii asciile char text utf datetime reserved pad");
  return is_text ? TYPE_SKIP : NULL;
}

struct data_type type_from_word(const char *text, int registers) {
  char key[KEY_SIZE], head[KEY_SIZE];
  struct data_type type = {special_type(key_of(text, key)), ORDER_UNSTATED};
  /* The byte order may follow, as in "floatbe" or "INT32 (CDAB)". */
  for (size_t length = strlen(key); length && !type.name; length--) {
    type.order = order_from_key(key + length);
    if (key[length] && type.order == ORDER_UNSTATED)
      continue;
    snprintf(head, sizeof head, "%.*s", (int)length, key);
    type.name = type_from_key(head, registers);
  }
  return type;
}

bool is_numeric_type(const char *text) {
  char key[KEY_SIZE];
  return strlen(text) > 2 && !special_type(key_of(text, key)) && type_from_word(text, 1).name;
}

static enum mb_table table_from_key(const char *key) {
  static const char *const words[] = {
      [MB_COILS] = "coil coils coilstatus 0x 0xxxx 1 01 0x01 01h fc1 fc01",
      [MB_DISCRETE_INPUTS] = "discrete discreteinput discreteinputs disinputs inputstatus di 1x "
                             "1xxxx 2 02 0x02 02h fc2 fc02",
      [MB_HOLDING_REGISTERS] = "holding holdingregister holdingregisters holdingreg holdingregs hr "
                               "h 4x 4xxxx 3 03 0x03 03h fc3 fc03",
      [MB_INPUT_REGISTERS] = "input inputregister inputregisters inputreg inputregs ir i 3x 3xxxx "
                             "4 04 0x04 04h fc4 fc04"};
  if (strncmp(key, "modbus", 6) == 0)
    key += 6;
  if (strncmp(key, "read", 4) == 0)
    key += 4;
  for (enum mb_table table = MB_COILS; table <= MB_INPUT_REGISTERS; table++)
    if (is_listed(key, words[table]))
      return table;
  return 0;
}

enum mb_table table_from_word(const char *text) {
  char key[KEY_SIZE];
  enum mb_table table = table_from_key(bare_key_of(text, key));
  /* In "03/06/16" or "FC3, FC4" the first function will do. */
  if (!table && (isdigit((unsigned char)*text) || strncasecmp(text, "fc", 2) == 0))
    table = table_from_key(squeeze(text, strcspn(text, "/,;& ."), key, KEY_SIZE));
  return table;
}
