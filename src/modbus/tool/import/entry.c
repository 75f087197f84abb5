/* One row's table, type, bits and byte order. */
#include "import.h"

#include "words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A flag is WORD=ANSWER; or just ANSWER, for an empty cell. Returns NULL if none applies. */
static const char *flagged_answer(const struct flag_list *flags, const char *cell) {
  char wanted[KEY_SIZE], key[KEY_SIZE], word[KEY_SIZE];
  key_of(cell, wanted);
  for (int i = 0; i < flags->count; i++) {
    const char *flag = flags->texts[i];
    const char *equals = strrchr(flag, '=');
    snprintf(word, sizeof word, "%.*s", equals ? (int)(equals - flag) : 0, flag);
    if (strcmp(key_of(word, key), wanted) == 0)
      return equals ? equals + 1 : flag;
  }
  return NULL;
}

enum mb_table entry_stated_table(const struct import *import, const struct import_entry *entry) {
  const char *cell = entry->cells[TABLE];
  const char *answer = flagged_answer(&import->table_flags, cell);
  if (answer)
    return table_from_word(answer);
  /* Function 3 reads holding registers, but table 3 has the input registers. */
  char heading[KEY_SIZE];
  key_of(section_heading(entry->section, entry->section->columns[TABLE]), heading);
  if (strlen(cell) == 1 && is_number(cell) && !mentions(heading, "func funk fc code cmd command"))
    return 0;
  return table_from_word(cell);
}

static void read_table(struct import *import, struct import_entry *entry) {
  const char *cell = entry->cells[TABLE];
  entry->span.table = entry_stated_table(import, entry);
  if (!is_blank(cell) && !entry->span.table)
    ASK(import, entry->row,
        "\"%.64s\" is no known table; add --table '%.64s=TABLE' with holding, input, coils or "
        "discrete",
        cell, cell);
  if (!is_blank(cell) || !entry->titled_table)
    return;
  if (entry->span.table && entry->span.table != entry->titled_table)
    ASK(import, entry->row,
        "a title above names another table than --table; take one part at a time with --rows");
  if (entry->is_under_title)
    entry->span.table = entry->titled_table;
}

static void read_span(struct import *import, struct import_entry *entry) {
  read_table(import, entry);
  enum numbering numbering = numbering_of(import, entry);
  struct mb_span manual;
  struct error error;
  bool may_be_manual =
      numbering == NUMBERING_MANUAL || (!numbering && address_is_manual(entry->written, &manual));
  if (!numbering) {
    ASK(import, entry->row,
        "the numbering of the addresses is open; add --numbering wire if the first register is 0, "
        "--numbering from-1 if it is 1, or --numbering manual if it is 30001 or 40001");
    entry->span.address = (int)(entry->written.number % MB_ADDRESSES);
  } else if (address_resolve(entry->written, numbering, &entry->span, &error) < 0) {
    ASK(import, entry->row, "%s; check --numbering" OR_SKIP, error.message);
  }
  if (!entry->span.table && !may_be_manual && is_blank(entry->cells[TABLE]))
    ASK(import, entry->row,
        "the kind of register is not given; add --table holding (function 3) or --table input "
        "(function 4)%s",
        entry->section->columns[TABLE] == NO_COLUMN ? "" : ", or --merged table for merged cells");
}

/* A "Size" may count registers, bytes or bits. Returns 0 unless it is clear which. */
static int size_in_registers(const struct import_entry *entry) {
  char heading[KEY_SIZE];
  key_of(section_heading(entry->section, entry->section->columns[SIZE]), heading);
  long size = strtol(entry->cells[SIZE], NULL, 10);
  if (size < 1 || size > MB_MAX_REGISTERS)
    return 0;
  if (mentions(heading, "byte"))
    return (int)size / 2;
  return mentions(heading, "word reg 16") || size == 1 ? (int)size : 0;
}

static bool fits_size(const struct import_entry *entry) {
  long count = entry->span.count;
  if (entry->registers)
    return entry->registers == count;
  long size = strtol(entry->cells[SIZE], NULL, 10);
  return is_blank(entry->cells[SIZE]) || size == count || size == 2 * count || size == 16 * count;
}

static struct data_type read_type(struct import *import, const struct import_entry *entry) {
  const char *cell = entry->cells[TYPE];
  const char *answer = flagged_answer(&import->type_flags, cell);
  struct data_type type = type_from_word(answer ? answer : cell, entry->registers);
  if (answer && type.order == ORDER_OPEN)
    type.order = MB_CDAB; /* as in a RegisterType */
  if (!type.name &&
      (mb_holds_bits(entry->span.table) || (!*cell && !answer && !is_blank(entry->cells[BIT]))))
    type.name = TYPE_BIT;
  if (!type.name && answer)
    ASK(import, entry->row, "\"%.64s\" of --type is no RegisterType", answer);
  else if (!type.name && !*cell)
    ASK(import, entry->row,
        "there is no data type; name its column with --column type=HEADING, or add --type TYPE "
        "with a RegisterType or skip%s",
        entry->section->columns[TYPE] == NO_COLUMN ? "" : ", or --merged type for merged cells");
  else if (!type.name)
    ASK(import, entry->row,
        "the type \"%.64s\" is unknown, or differs by vendor; add --type '%.64s=TYPE' with a "
        "RegisterType or skip, and put any scale that it implies in a Scale column",
        cell, cell);
  return type;
}

/* Strict, since a spreadsheet turns "8-15" into a date. */
static void read_bits(struct import *import, struct import_entry *entry, int bits) {
  static struct pattern field = {
      .text =
          "^(bits?|b)? ?([0-9]{1,2})(\\.0+| ?(-|–|\\.\\.+|…|:|~|to) ?(bit|b)? ?([0-9]{1,2}))?$"};
  const char *cell = entry->cells[BIT];
  entry->first_bit = entry->last_bit = -1;
  if (is_blank(cell) || mb_holds_bits(entry->span.table))
    return;
  regmatch_t groups[7];
  if (matches(&field, cell, groups, 7)) {
    entry->first_bit = (int)strtol(cell + groups[2].rm_so, NULL, 10);
    entry->last_bit = (int)strtol(cell + groups[groups[6].rm_so < 0 ? 2 : 6].rm_so, NULL, 10);
  }
  if (entry->first_bit < 0 || entry->first_bit >= bits || entry->last_bit >= bits)
    ASK(import, entry->row,
        "\"%.64s\" is not a bit from 0 to %d, or a range of them; correct the row" OR_SKIP, cell,
        bits - 1);
}

static void read_order(struct import *import, struct import_entry *entry, int order_in_type) {
  const char *cell = entry->cells[ORDER];
  int order = order_from_word(cell);
  if (order == ORDER_UNSTATED && !is_blank(cell))
    order = ORDER_OPEN;
  if (order >= 0 && order_in_type >= 0 && order != order_in_type)
    ASK(import, entry->row, "the type and the byte order disagree; correct the row" OR_SKIP);
  if (order_in_type >= 0 || order == ORDER_UNSTATED)
    order = order_in_type;
  entry->order = order >= 0 ? order : import->order - 1;
  bool is_open = order == ORDER_OPEN && !import->order;
  if (is_open)
    ASK(import, entry->row, "vendors mean different byte orders by \"%.64s\"; add " ORDER_CHOICES,
        is_blank(cell) ? entry->cells[TYPE] : cell);
  if (is_open || mb_holds_bits(entry->span.table))
    entry->order = MB_ABCD; /* which is left unsaid */
}

static void check_format(struct import *import, const struct import_entry *entry) {
  const char *type = entry->register_type;
  bool is_measurement = entry->span.count > 1 || entry->scale != 1 || entry->conversion.unit;
  if (mb_holds_bits(entry->span.table) && is_measurement)
    ASK(import, entry->row,
        "this would be a coil or a discrete input, but has the type, scale or unit of a register; "
        "check --numbering and --table");
  else if (!fits_size(entry) && entry->first_bit < 0)
    ASK(import, entry->row, "the size does not fit the type %s; correct the row" OR_SKIP, type);
  else if (entry->span.address + entry->span.count > MB_ADDRESSES)
    ASK(import, entry->row, "a %s runs past the last register; correct the row" OR_SKIP, type);
  else if (entry->is_float && entry->first_bit >= 0)
    ASK(import, entry->row, "a %s has no bits to pick; correct the row" OR_SKIP, type);
}

static void read_format(struct import *import, struct import_entry *entry, struct data_type type) {
  entry->is_flag =
      type.name && (strcmp(type.name, TYPE_BIT) == 0 || mb_holds_bits(entry->span.table));
  entry->register_type = type.name && strcmp(type.name, TYPE_BIT) == 0 ? "Uint16" : type.name;
  struct mb_format format = {.bits = 64};
  struct error error;
  if (entry->register_type && mb_format_set_type(&format, entry->register_type, &error) == 0)
    entry->span.count = mb_format_words(&format);
  entry->is_float = format.kind == MB_FLOAT;
  read_bits(import, entry, format.bits);
  if (entry->first_bit >= 0)
    entry->is_flag = entry->first_bit == entry->last_bit;
  read_order(import, entry, type.order);
  scaling_apply(import, entry);
  if (entry->register_type)
    check_format(import, entry);
}

const char *entry_read(struct import *import, struct import_entry *entry) {
  char key[KEY_SIZE];
  if (is_listed(key_of(entry->cells[ACCESS], key), "w wo write writeonly"))
    return "it can only be written";
  if (is_listed(key_of(entry->cells[NAME], key), "reserved reserviert unused notused spare"))
    return "it is reserved";
  if (!entry->registers)
    entry->registers = size_in_registers(entry);
  read_span(import, entry);
  struct data_type type = read_type(import, entry);
  if (type.name && strcmp(type.name, TYPE_SKIP) == 0)
    return "it is not a number";
  read_format(import, entry, type);
  return NULL;
}
