/* Finds the delimiter, and tells headers from other rows. */
#include "import.h"

#include "words.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define DELIMITERS ",;\t|"
#define SEARCHED_BYTES ((size_t)65536)
#define SEARCHED_ROWS 100
#define RANKS 3

/* For each role, its best headings and then those that serve when there is no better. */
static const char *const headings[ROLES][RANKS] = {
    [ADDRESS] = {"address addr adresse register reg registeraddress registernumber registerno "
                 "regno regaddr regaddress regnumber registeradresse modbusaddress modbusregister "
                 "modbusadresse startaddress startingaddress startregister hexaddress addresshex "
                 "addressdec decaddress decimaladdress registerhex registerdec pduaddress "
                 "protocoladdress wireaddress registerbase",
                 "registers offset registeroffset addressoffset hex dec"},
    [NAME] = {"name registername regname parametername pointname signalname variablename tagname",
              "parameter signal point datapoint variable tag label item measurement quantity "
              "title designation objectdesignation bezeichnung",
              "description beschreibung meaning"},
    [TYPE] = {"datatype dataformat datentyp valuetype",
              "type typ registertype regtype format encoding"},
    [TABLE] = {"table function functioncode functioncodes fc registercmd objecttype area "
               "funktionscode",
               "type typ registertype regtype kind"},
    [UNIT] = {"unit units dataunit einheit uom unitofmeasure unitofmeasurement engineeringunit "
              "engineeringunits"},
    [SCALE] = {"scale scaling scalefactor scalingfactor sf factor faktor skalierung multiplier "
               "resolution auflösung divisor divider divisionfactor gain"},
    [SHIFT] = {"shift offset"},
    [ORDER] = {"byteorder wordorder endianness endian"},
    [BIT] = {"bit bitposition bitnumber bitno"},
    [SIZE] = {"words registers registercount numberofregisters noofregisters",
              "size length len count bytes"},
    [ACCESS] = {"access rw readwrite writeread zugriff"},
};

int header_rank(const char *heading, enum role role) {
  char key[KEY_SIZE];
  bare_key_of(heading, key);
  for (int rank = 0; *key && rank < RANKS && headings[role][rank]; rank++)
    if (is_listed(key, headings[role][rank]))
      return rank;
  return -1;
}

bool header_is_named(const char *heading, const char *name) {
  char key[KEY_SIZE], wanted[KEY_SIZE];
  return *key_of(name, wanted) && strcmp(key_of(heading, key), wanted) == 0;
}

static bool is_heading(const struct import *import, const char *cell) {
  for (enum role role = 0; role < ROLES; role++)
    if (header_rank(cell, role) >= 0)
      return true;
  for (int i = 0; i < import->column_flags.count; i++) {
    const char *equals = strchr(import->column_flags.texts[i], '=');
    if (equals && header_is_named(cell, equals + 1))
      return true;
  }
  return false;
}

/* A row with a number in it is no header, whatever its other cells say. */
static int count_headings(const struct import *import, const struct sheet_row *row) {
  int count = 0;
  for (int column = 0; column < row->count; column++) {
    const char *cell = sheet_cell(row, column);
    if (isdigit((unsigned char)*cell) && !cell[strspn(cell, "0123456789abcdefABCDEFxXhH .,-–~/")])
      return 0;
    count += *cell && is_heading(import, cell);
  }
  return count;
}

bool header_is(const struct import *import, const struct sheet_row *row) {
  return row == import->best_header || count_headings(import, row) >= 2;
}

/* The best header is the first of the rows with the most headings, under any delimiter. */
static int find_best_header(const char *text, const struct import *import, char *delimiter,
                            size_t *index, struct error *error) {
  int most = 0;
  for (const char *next = DELIMITERS; *next; next++) {
    struct sheet top = {0};
    int status = sheet_parse(text, strnlen(text, SEARCHED_BYTES), *next, &top, error);
    for (size_t i = 0; status == 0 && i < MIN(top.count, SEARCHED_ROWS); i++) {
      /* A title has one cell, and so has a row that is cut at the wrong delimiter. */
      int count = 2 * count_headings(import, &top.rows[i]);
      count += count && top.rows[i].count > 1;
      if (count > most) {
        most = count;
        *delimiter = *next;
        *index = i;
      }
    }
    sheet_clear(&top);
    if (status < 0)
      return -1;
  }
  if (most)
    return 0;
  return error_set(error, "found no header row with headings such as Address, Name and Type; name "
                          "the table's own with --column address=HEADING");
}

int header_read_sheet(const char *text, struct import *import, struct error *error) {
  struct sheet *sheet = &import->sheet;
  char delimiter = ',';
  size_t index = 0;
  if (find_best_header(text, import, &delimiter, &index, error) < 0 ||
      sheet_parse(text, strlen(text), delimiter, sheet, error) < 0)
    return -1;
  if (sheet->unclosed_row)
    return error_set(error, "row %d opens a quote that is never closed", sheet->unclosed_row);
  if (sheet->too_wide_row)
    return error_set(error, "row %d has more columns than the limit of %d", sheet->too_wide_row,
                     SHEET_MAX_COLUMNS);
  import->best_header = &sheet->rows[index];
  return 0;
}
