/* What the address column means. */
#include "import.h"

#include "words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A manual counts each table from its start. One that begins far above may be on the wire. */
#define HIGHEST_MANUAL_START 1000

static bool heading_says(const struct section *section, const char *parts) {
  char key[KEY_SIZE];
  return mentions(key_of(section_heading(section, section->columns[ADDRESS]), key), parts);
}

/* Such as 001A, or 0010 where decimal would be 10. */
static bool may_be_bare_hex(const char *cell) {
  size_t length = strspn(cell, "0123456789abcdefABCDEF");
  if (cell[length] || length > 4 || !strpbrk(cell, "0123456789"))
    return false;
  return strpbrk(cell, "abcdefABCDEF") || (length == 4 && cell[0] == '0');
}

/* Undoes what a spreadsheet's number format adds: "30,001", "30 001" and "30001.00". */
static void strip_number_format(char *text) {
  size_t head = strspn(text, "0123456789");
  if (!head || !text[head] || !strchr(".,' ", text[head]))
    return;
  char *tail = text + head + 1;
  size_t digits = strspn(tail, "0123456789");
  bool is_pair = strtol(tail, NULL, 10) == strtol(text, NULL, 10) + 1 && head == digits;
  if (head <= 3 && digits == 3 && !is_pair) {
    memmove(tail - 1, tail, strlen(tail) + 1);
    strip_number_format(text);
  } else if (!tail[strspn(tail, "0")]) {
    text[head] = '\0';
  }
}

/* Reads "100", or the first and last register of a value: "100-101" or "100, 101". */
static bool parse_cell(const char *cell, bool hexadecimal, struct import_entry *entry) {
  char text[64];
  snprintf(text, sizeof text, "%s", cell);
  if (!hexadecimal)
    strip_number_format(text);
  const char *rest = address_scan(text, hexadecimal, &entry->written);
  if (!rest || !*rest)
    return rest;
  size_t separator = strspn(rest, " -–,/~&");
  struct written_address last;
  rest = separator ? address_scan(rest + separator, hexadecimal, &last) : NULL;
  if (!rest || *rest || last.number <= entry->written.number ||
      last.number - entry->written.number > MB_MAX_REGISTERS)
    return false;
  entry->registers = (int)(last.number - entry->written.number) + 1;
  return true;
}

bool numbering_read_address(struct import *import, struct import_entry *entry) {
  const char *cell = entry->cells[ADDRESS];
  enum radix radix = import->radix;
  if (!radix && heading_says(entry->section, "hex") != heading_says(entry->section, "dec"))
    radix = heading_says(entry->section, "hex") ? HEXADECIMAL : DECIMAL;
  if (!radix && may_be_bare_hex(cell)) {
    ASK(import, entry->row, "the address may be hexadecimal; add --radix 16 or --radix 10");
    radix = HEXADECIMAL;
  }
  return parse_cell(cell, radix == HEXADECIMAL, entry);
}

static enum numbering numbering_in_heading(const struct section *section) {
  if (heading_says(section, "1based base1"))
    return NUMBERING_FROM_1;
  bool from_0 = heading_says(section, "0based base0 pdu wire registerbase");
  return from_0 ? NUMBERING_WIRE : NUMBERING_UNKNOWN;
}

enum numbering numbering_of(const struct import *import, const struct import_entry *entry) {
  if (import->numbering)
    return import->numbering;
  enum numbering stated = numbering_in_heading(entry->section);
  return stated ? stated : import->inferred_numbering;
}

/* Whether the address has a manual's form, and its row does not speak against that. */
static bool is_manual(const struct import *import, const struct import_entry *entry,
                      struct mb_span *span) {
  enum mb_table table = entry_stated_table(import, entry);
  return address_is_manual(entry->written, span) && (!table || table == span->table);
}

static enum numbering infer_numbering(const struct import *import) {
  bool all_hexadecimal = true, all_manual = true, has_zero = false, has_manual_start = false;
  for (size_t i = 0; i < import->entry_count; i++) {
    const struct import_entry *entry = &import->entries[i];
    struct mb_span span;
    if (numbering_of(import, entry))
      continue;
    bool manual = is_manual(import, entry, &span);
    all_manual &= manual;
    has_manual_start |= manual && span.address < HIGHEST_MANUAL_START;
    all_hexadecimal &= entry->written.hexadecimal;
    has_zero |= entry->written.number == 0;
  }
  if (all_hexadecimal || (has_zero && !has_manual_start))
    return NUMBERING_WIRE;
  return all_manual && has_manual_start ? NUMBERING_MANUAL : NUMBERING_UNKNOWN;
}

void numbering_settle(struct import *import) {
  const struct import_entry *first = import->entries;
  import->inferred_numbering = infer_numbering(import);
  if (!import->numbering && numbering_of(import, first))
    import_note("addresses such as %s are taken as with --numbering %s", first->cells[ADDRESS],
                numbering_names[numbering_of(import, first) - 1]);
}
