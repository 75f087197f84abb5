#include "registers.h"

#include "base/text.h"
#include "modbus/manual.h"
#include "read.h"

const struct mb_reading *registers_reading(const struct registers *registers, int address) {
  return mb_unit_reading(registers->unit, address - registers->span.address);
}

bool registers_decode(const struct registers *registers, int address, const char *type,
                      enum mb_order order, struct mb_number *number) {
  struct mb_format format = {0};
  struct error error;
  if (mb_format_set_type(&format, type, &error) < 0)
    return false;
  mb_format_set_order(&format, order);
  int count = mb_format_words(&format);
  if (address + count > registers->span.address + registers->span.count)
    return false;
  uint16_t words[MB_MAX_WORDS];
  for (int i = 0; i < count; i++) {
    const struct mb_reading *reading = registers_reading(registers, address + i);
    if (!reading->valid)
      return false;
    words[i] = reading->words[0];
  }
  return mb_decode(&format, words, number);
}

static void add_address(struct grid *grid, const struct registers *registers, int address) {
  char manual[16];
  grid_add(grid, "%d", address);
  grid_add(grid, "%s",
           mb_manual_format((struct mb_span){registers->span.table, address, 1}, manual));
}

static int print_raw(const struct registers *registers, struct error *error) {
  bool bits = mb_holds_bits(registers->span.table);
  struct grid grid;
  if (grid_open(&grid, bits ? "rrll" : "rrllll",
                bits ? "wire|manual|raw|" : "wire|manual|raw|bits|text|", error) < 0)
    return -1;
  for (int i = 0; i < registers->span.count; i++) {
    const struct mb_reading *reading = registers_reading(registers, registers->span.address + i);
    unsigned word = reading->words[0];
    char raw[8] = "-", pattern[24] = "", text[3] = "";
    if (reading->valid) {
      snprintf(raw, sizeof raw, bits ? "%u" : "0x%04X", word);
      for (int bit = 15; bit >= 0; bit--)
        TEXT_APPEND(pattern, bit == 7 ? " " : "", "%u", (word >> bit) & 1);
      for (int shift = 8; shift >= 0; shift -= 8) {
        unsigned byte = (word >> shift) & 0xff;
        TEXT_APPEND(text, "", "%c", byte >= ' ' && byte <= '~' ? byte : '.');
      }
    }
    add_address(&grid, registers, registers->span.address + i);
    grid_add(&grid, "%s", raw);
    if (!bits) {
      grid_add(&grid, "%s", pattern);
      grid_add(&grid, "%s", text);
    }
    grid_add(&grid, "%s", reading->valid ? "" : read_problem(reading, &registers->status));
  }
  return grid_print(&grid, error);
}

/* The types of one size, as the columns of a table. */
static const struct family {
  int bits;
  const char *types[6];
} families[] = {{16, {"Uint16", "Int16", "Float16", "Uint8H", "Int8H"}},
                {32, {"Uint32", "Int32", "Float"}},
                {64, {"Uint64", "Int64", "Double"}}};

static void add_decoded(struct grid *grid, const struct registers *registers, int address,
                        const struct family *family, enum mb_order order) {
  struct mb_number number;
  char text[32];
  for (const char *const *type = family->types; *type; type++) {
    if (!registers_decode(registers, address, *type, order, &number))
      return;
    if (type == family->types) {
      add_address(grid, registers, address);
      grid_add(grid, "%s", mb_order_names[order]);
    }
    grid_add(grid, "%s", read_format_number(number, family->bits, text));
  }
}

static int print_family(const struct registers *registers, const struct family *family,
                        struct error *error) {
  char alignment[16] = "rrl", headings[96] = "wire|manual|order";
  for (const char *const *type = family->types; *type; type++) {
    TEXT_APPEND(alignment, "", "r");
    TEXT_APPEND(headings, "|", "%s", *type);
  }
  struct grid grid;
  if (grid_open(&grid, alignment, headings, error) < 0)
    return -1;
  for (int i = 0; i < registers->span.count; i++)
    for (enum mb_order order = 0; order < MB_ORDERS; order++)
      if (family->bits > 16 || mb_order_fits_one_register(order))
        add_decoded(&grid, registers, registers->span.address + i, family, order);
  putchar('\n');
  return grid_print(&grid, error);
}

int registers_print(const struct registers *registers, struct error *error) {
  if (print_raw(registers, error) < 0)
    return -1;
  if (mb_holds_bits(registers->span.table))
    return 0;
  for (size_t i = 0; i < sizeof families / sizeof *families; i++)
    if (families[i].bits <= 16 * registers->span.count &&
        print_family(registers, &families[i], error) < 0)
      return -1;
  return 0;
}
