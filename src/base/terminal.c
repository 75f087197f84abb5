#include "base/terminal.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PARAGRAPH_SIZE 2048

static const char *const colours[] = {
    [TONE_HEADING] = "1",  [TONE_HEALTHY] = "32", [TONE_FAULT] = "1;31",
    [TONE_WARNING] = "33", [TONE_DOUBT] = "36",
};

static bool is_coloured(enum tone tone) {
  const char *no_color = getenv("NO_COLOR");
  const char *terminal = getenv("TERM");
  if (tone == TONE_PLAIN || (no_color && *no_color) || (terminal && strcmp(terminal, "dumb") == 0))
    return false;
  return isatty(STDOUT_FILENO);
}

static void begin_tone(enum tone tone) {
  if (is_coloured(tone))
    printf("\033[%sm", colours[tone]);
}

static void end_tone(enum tone tone) {
  if (is_coloured(tone))
    fputs("\033[0m", stdout);
}

/* How much of `text` goes on a line with `room` columns. Only a word wider than that is cut. */
static int line_length(const char *text, int room) {
  if ((int)strlen(text) <= room)
    return (int)strlen(text);
  const char *blank = memrchr(text, ' ', room + 1);
  return blank && blank > text + strspn(text, " ") ? (int)(blank - text) : room;
}

void terminal_wrap(const char *text, int column, int indent) {
  for (;;) {
    int length = line_length(text, TERMINAL_COLUMNS - column);
    fwrite(text, 1, length, stdout);
    text += length + strspn(text + length, " ");
    if (!*text)
      return;
    printf("\n%*s", indent, "");
    column = indent;
  }
}

PRINTF_LIKE(3, 0)
static void say(enum tone tone, bool wraps, const char *format, va_list args) {
  char text[PARAGRAPH_SIZE];
  vsnprintf(text, sizeof text, format, args);
  text_make_printable(text);
  int indent = (int)strspn(text, " ") % (TERMINAL_COLUMNS / 2);
  begin_tone(tone);
  if (wraps)
    terminal_wrap(text, 0, indent + 2);
  else
    fputs(text, stdout);
  end_tone(tone);
  putchar('\n');
}

void terminal_say(enum tone tone, const char *format, ...) {
  va_list args;
  va_start(args, format);
  say(tone, true, format, args);
  va_end(args);
}

void terminal_say_whole(enum tone tone, const char *format, ...) {
  va_list args;
  va_start(args, format);
  say(tone, isatty(STDOUT_FILENO), format, args);
  va_end(args);
}

void terminal_print(enum tone tone, const char *text) {
  begin_tone(tone);
  fputs(text, stdout);
  end_tone(tone);
}

int terminal_finish(int status, int error_status, struct error *error) {
  if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
    status = error_from_errno(error, "cannot write the output");
  if (status >= 0)
    return status;
  fprintf(stderr, "linkprobe: %s\n", error->message);
  return error_status;
}
