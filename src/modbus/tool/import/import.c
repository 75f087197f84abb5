#include "import.h"

#include "../file.h"
#include "../tool.h"
#include "base/grid.h"
#include "base/parse.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static const struct usage usage = {
    .synopsis = "Usage: linkprobe modbus import [OPTION...] FILE.csv\n"
                "Prints a <Profile> for a vendor's register table. Where the table is ambiguous,\n"
                "it lists the open questions and the options that settle them. A column's ROLE is\n"
                "address, name, type, table, unit, scale, shift, order, bit, size or access.\n",
    .examples = "  linkprobe modbus import cdu.csv > cdu.conf\n"
                "  linkprobe modbus import meter.csv --numbering from-1 --table holding\n"
                "  linkprobe modbus import pdu.csv --column name=Signal --type INT=Int16\n",
    .max_operands = 1};

/* Keeps the entries that are numbers. */
static void read_entries(struct import *import) {
  numbering_settle(import);
  scaling_settle_mark(import);
  size_t kept = 0;
  for (size_t i = 0; i < import->entry_count; i++) {
    const char *reason = entry_read(import, &import->entries[i]);
    if (reason)
      import_note("row %d is left out: %s", import->entries[i].row->number, reason);
    else
      import->entries[kept++] = import->entries[i];
  }
  import->entry_count = kept;
}

static int read_table(struct import *import, const char *text, struct error *error) {
  if (header_read_sheet(text, import, error) < 0)
    return -1;
  import->sections = calloc(import->sheet.count, sizeof *import->sections);
  import->entries = calloc(import->sheet.count, sizeof *import->entries);
  import->is_text = calloc(import->sheet.count, sizeof *import->is_text);
  if (!import->sections || !import->entries || !import->is_text)
    return error_no_memory(error);
  if (rows_collect(import, error) < 0)
    return -1;
  if (import->entry_count)
    read_entries(import);
  return doubts_raise(import, error);
}

static int convert(struct import *import, const char *path, const char *text, const char *name,
                   struct error *error) {
  if (read_table(import, text, error) < 0)
    return -1;
  if (import->questions.count) {
    questions_print(&import->questions, path);
    return EXIT_COULD_NOT_RUN;
  }
  if (!import->entry_count)
    return error_set(error, "no row has an address and a number to read; if the addresses are in "
                            "another column, name it with --column address=HEADING");
  if (profile_write(import, name, error) < 0)
    return -1;
  import_note("the profile \"%s\" has %zu values", name, import->entry_count);
  return 0;
}

static void name_after_file(const char *path, char name[static MB_NAME_SIZE]) {
  const char *file = basename(path);
  snprintf(name, MB_NAME_SIZE, "%.*s", (int)strcspn(file, "."), file);
  if (!*name || strcmp(path, "-") == 0)
    text_copy(name, MB_NAME_SIZE, "imported");
}

static int parse_merged(char *list, struct import *import, struct error *error) {
  for (char *rest, *name = strtok_r(list, ",", &rest); name; name = strtok_r(NULL, ",", &rest)) {
    int role = parse_choice(name, role_names, error);
    bool is_none = strcasecmp(name, "none") == 0;
    if (role >= 0 && role < ROLES)
      import->merged[role] = true;
    else if (!is_none)
      return error_set(error, "--merged: \"%s\" is not a column's role", name);
    import->knows_merged_scales |= is_none || role == SCALE || role == UNIT || role == SHIFT;
  }
  return 0;
}

static int check_flags(const struct import *import, struct error *error) {
  const char *lists[] = {import->rows, import->skipped_rows};
  for (size_t i = 0; i < COUNT_OF(lists); i++)
    if (*lists[i] && rows_include(lists[i], 0) < 0)
      return error_set(error, "\"%.80s\" is not a list of rows such as 3,5-27", lists[i]);
  for (int i = 0; i < import->table_flags.count; i++) {
    const char *flag = import->table_flags.texts[i];
    const char *equals = strrchr(flag, '=');
    if (parse_choice(equals ? equals + 1 : flag, table_names, error) < 0)
      return error_prefix(error, "--table");
  }
  return 0;
}

static bool is_workbook(const char *path) {
  const char *ending = strrchr(path, '.');
  return ending && (strncasecmp(ending, ".xls", 4) == 0 || strcasecmp(ending, ".ods") == 0);
}

int import_command(int argc, char **argv, struct error *error) {
  static const char *const radixes[] = {"10", "16", NULL};
  static const char *const scalings[] = {"multiply", "divide", "exponent", "decimals", NULL};
  static const char *const marks[] = {"point", "comma", NULL};
  struct import import = {0};
  char name[MB_NAME_SIZE] = "", encoding[32] = "UTF-8", merged[128] = "";
  const struct flag flags[] = {
      {{"name", MB_OPTION_TEXT, name, .min = 1, .max = sizeof name},
       "NAME",
       "of the profile (default: the file's)"},
      {{"column", MB_OPTION_LIST, .target = &import.column_flags},
       "ROLE=HEADING",
       "by heading or number; or ROLE=none, ignore=HEADING"},
      {{"rows", MB_OPTION_TEXT, import.rows, .min = 1, .max = sizeof import.rows},
       "3,5-27",
       "only these, as a spreadsheet numbers them"},
      {{"skip", MB_OPTION_TEXT, import.skipped_rows, .min = 1, .max = sizeof import.skipped_rows},
       "3,5-27",
       "rows to leave out"},
      {{"merged", MB_OPTION_TEXT, merged, .min = 1, .max = sizeof merged},
       "ROLE,...",
       "whose empty cells repeat the row above; or none"},
      {{"numbering", MB_OPTION_CHOICE, &import.numbering, .choices = numbering_names},
       "KIND",
       "wire (from 0), from-1, or manual (30001, 40001)"},
      {{"radix", MB_OPTION_CHOICE, &import.radix, .choices = radixes},
       "10|16",
       "of addresses that have no 0x"},
      {{"table", MB_OPTION_LIST, .target = &import.table_flags},
       "[WORD=]TABLE",
       "holding, input, coils or discrete"},
      {{"type", MB_OPTION_LIST, .target = &import.type_flags},
       "[WORD=]TYPE",
       "the RegisterType for WORD, or for none; or skip"},
      {{"byte-order", MB_OPTION_CHOICE, &import.order, .choices = mb_order_names},
       "ORDER",
       "ABCD, CDAB, BADC or DCBA"},
      {{"scale", MB_OPTION_CHOICE, &import.scaling, .choices = scalings},
       "HOW",
       "multiply, divide, exponent (of ten) or decimals"},
      {{"decimal", MB_OPTION_CHOICE, &import.decimal_mark, .choices = marks},
       "point|comma",
       "the decimal mark, for a number such as 1,000"},
      {{"encoding", MB_OPTION_TEXT, encoding, .min = 1, .max = sizeof encoding},
       "NAME",
       "of the file (default UTF-8)"},
      {.help = NULL}};
  int first = flags_parse(&usage, flags, argc, argv, error);
  if (first <= 0)
    return first;
  const char *path = argv[first];
  if (!path || is_workbook(path))
    return error_set(error, "import needs the register table saved as a CSV file");
  if (check_flags(&import, error) < 0 || parse_merged(merged, &import, error) < 0)
    return -1;
  if (!*name)
    name_after_file(path, name);
  blank_controls(name);

  char *text = file_read_text(path, encoding, error);
  int status = text ? convert(&import, path, text, name, error) : -1;
  free(text);
  free(import.sections);
  free(import.entries);
  free(import.is_text);
  sheet_clear(&import.sheet);
  return status < 0 ? error_prefix(error, "%s", path) : status;
}
