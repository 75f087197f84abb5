/* Writes the <Profile>. A cell's text reaches it only in a comment, or inside quotes. */
#include "import.h"

#include "base/text.h"
#include "hints.h"
#include "modbus/status.h"
#include "words.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#define MAX_STEM 90 /* leaves room in an identifier for what is added to it */

static void print_quoted(const char *text) {
  putchar('"');
  for (; *text; text++) {
    if (*text == '"' || *text == '\\')
      putchar('\\');
    putchar(*text);
  }
  putchar('"');
}

static void print_text_option(const char *key, const char *text) {
  printf("      %s ", key);
  print_quoted(text);
  putchar('\n');
}

static void print_number_option(const char *key, double number) {
  char text[32];
  snprintf(text, sizeof text, "%.15g", number);
  if (strchr(text, 'e')) /* collectd's parser would split 1e-05 */
    print_text_option(key, text);
  else
    printf("      %s %s\n", key, text);
}

/* "Supply Temp." becomes "supply_temp". */
static void make_stem(const char *text, char stem[static MB_NAME_SIZE]) {
  bool separated = false;
  *stem = '\0';
  wchar_t letter;
  for (int size; (size = mbtowc(&letter, text, MB_CUR_MAX)) > 0 && strlen(stem) < MAX_STEM;
       text += size) {
    bool is_accent = letter >= 0x300 && letter < 0x370; /* that follows its letter */
    bool in_word = iswalnum(letter) || is_accent;
    if (in_word)
      text_append(stem, MB_NAME_SIZE, separated ? "_" : "", "%lc", towlower(letter));
    separated = !in_word;
  }
}

/* The alerts find a leak sensor by its type, and by the start of its name. */
static const char *name_for_alerts(const struct import_entry *entry, const char *stem,
                                   const char **type) {
  enum leak_hint hint = leak_hint_in(entry->cells[NAME]);
  bool is_plain = entry->span.count == 1 && entry->first_bit < 0 && entry->scale == 1 &&
                  is_blank(entry->cells[UNIT]);
  if (hint == LEAK_ALARM && is_plain)
    *type = "bool";
  bool is_bool = strcmp(*type, "bool") == 0;
  bool has_prefix = strncmp(stem, "leak", 4) == 0;
  if (hint == NO_LEAK)
    return is_bool && has_prefix ? "device_" : "";
  if (is_bool && (has_prefix || hint == LEAK_ALARM)) {
    import_note("row %d: the leak alert takes 1 in \"%s\" for a leak", entry->row->number, stem);
    return has_prefix ? "" : "leak_";
  }
  import_note("row %d: if \"%s\" is a leak sensor, the alert needs it as Type \"bool\", with an "
              "Instance that begins with \"leak\"",
              entry->row->number, stem);
  return "";
}

/* Returns the value's type. */
static const char *make_name(const struct import_entry *entry, char name[static MB_NAME_SIZE]) {
  const char *type = entry->is_flag ? "bool" : entry->conversion.type;
  char stem[MB_NAME_SIZE];
  make_stem(entry->cells[NAME], stem);
  if (!*stem)
    snprintf(stem, sizeof stem, "register_%d", entry->span.address);
  const char *prefix = name_for_alerts(entry, stem, &type);
  if (mb_is_status_name("unit", type, stem))
    prefix = "device_";
  snprintf(name, MB_NAME_SIZE, "%s%s", prefix, stem);
  return type;
}

static int compare_names(const void *left, const void *right) {
  return strcmp(left, right);
}

/* A name that is taken gets the address; and the row too, if that is not enough. */
static int claim_name(void **taken, const struct import_entry *entry,
                      char name[static MB_NAME_SIZE], struct error *error) {
  if (tfind(name, taken, compare_names))
    text_append(name, MB_NAME_SIZE, "_", "%d", entry->span.address);
  if (tfind(name, taken, compare_names))
    text_append(name, MB_NAME_SIZE, "-", "%d", entry->row->number); /* no stem has a hyphen */
  char *copy = strdup(name);
  if (copy && tsearch(copy, taken, compare_names))
    return 0;
  free(copy);
  return error_no_memory(error);
}

static void print_data(const struct import_entry *entry, const char *type, const char *name) {
  const struct conversion *conversion = &entry->conversion;
  const char *label = entry->cells[NAME];
  const char *unit = conversion->unit ? conversion->unit : entry->unit;
  double scale = entry->scale * conversion->factor;
  double shift = (entry->shift + conversion->offset) * conversion->factor;
  if (*label && strcmp(label, name) != 0)
    printf("    # %s\n", label);
  if (conversion->factor != 1)
    printf("    # converted from %s\n", entry->unit);
  printf("    <Data \"%s\">\n", name);
  printf("      RegisterBase %d\n", entry->span.address);
  printf("      RegisterCmd %s\n", mb_command_name(entry->span.table));
  if (!mb_holds_bits(entry->span.table))
    printf("      RegisterType %s\n", entry->register_type);
  if (entry->order > MB_ABCD && (entry->span.count > 1 || entry->order != MB_CDAB))
    printf("      ByteOrder %s\n", mb_order_names[entry->order]);
  if (entry->first_bit != entry->last_bit)
    printf("      Bit %d %d\n", entry->first_bit, entry->last_bit);
  else if (entry->first_bit >= 0)
    printf("      Bit %d\n", entry->first_bit);
  if (scale != 1)
    print_number_option("Scale", scale);
  if (shift != 0)
    print_number_option("Shift", shift);
  print_text_option("Type", type);
  if (*unit)
    print_text_option("Unit", unit);
  print_text_option("Instance", name);
  puts("    </Data>");
}

int profile_write(const struct import *import, const char *profile, struct error *error) {
  printf("<Plugin modbus_poll>\n  <Profile ");
  print_quoted(profile);
  puts(">");
  void *taken = NULL;
  int status = 0;
  for (size_t i = 0; i < import->entry_count && status == 0; i++) {
    const struct import_entry *entry = &import->entries[i];
    char name[MB_NAME_SIZE];
    const char *type = make_name(entry, name);
    status = claim_name(&taken, entry, name, error);
    print_data(entry, type, name);
  }
  tdestroy(taken, free);
  puts("  </Profile>\n</Plugin>");
  return status;
}
