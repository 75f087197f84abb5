/* What the importer tells the user, on the standard error. */
#ifndef MODBUS_QUESTIONS_H
#define MODBUS_QUESTIONS_H

#include "base/error.h"

#include <stdbool.h>

#define MAX_QUESTIONS 100

/* Starts as all zeros. */
struct questions {
  int count; /* one more than the most, if some did not fit */
  struct question {
    char text[512], rows[256];
    int first_row, last_row; /* of the run that is not in `rows` yet */
    bool has_more_rows;
  } list[MAX_QUESTIONS];
};

/* Rows that raise the same question share it. */
void questions_add(struct questions *questions, int row, const char *format, ...) PRINTF_LIKE(3, 4);
void questions_print(const struct questions *questions, const char *path);

/* Says at once how the table was understood. */
void import_note(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
