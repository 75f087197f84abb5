/* Text on stdout: within 80 columns, and in colour on a terminal unless NO_COLOR is set. */
#ifndef TERMINAL_H
#define TERMINAL_H

#include "base/error.h"

#define TERMINAL_COLUMNS 80

enum tone { TONE_PLAIN, TONE_HEADING, TONE_HEALTHY, TONE_FAULT, TONE_WARNING, TONE_DOUBT };

/* One paragraph, broken between words. Its later lines are indented by two more than its first. */
void terminal_say(enum tone tone, const char *format, ...) PRINTF_LIKE(2, 3);

/* The same, but in a pipe or a file it stays one line, so that grep finds all of it. */
void terminal_say_whole(enum tone tone, const char *format, ...) PRINTF_LIKE(2, 3);

/* Goes on from `column` of the current line, and indents later lines by `indent`. */
void terminal_wrap(const char *text, int column, int indent);

/* `text` and no newline. */
void terminal_print(enum tone tone, const char *text);

/* The end of a command that gave `status`, or -1 with `error`. Returns what it exits with. */
int terminal_finish(int status, int error_status, struct error *error);

#endif
