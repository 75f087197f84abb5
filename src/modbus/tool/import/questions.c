#include "questions.h"

#include "base/text.h"

#include <stdarg.h>
#include <string.h>

#define LONGEST_RUN 24 /* in letters, with its separator */

void import_note(const char *format, ...) {
  va_list args;
  va_start(args, format);
  fputs("linkprobe: ", stderr);
  vfprintf(stderr, format, args);
  fputc('\n', stderr);
  va_end(args);
}

static struct question *find_or_add(struct questions *questions, const char *text) {
  for (int i = 0; i < MAX_QUESTIONS; i++) {
    struct question *question = &questions->list[i];
    if (i == questions->count) {
      TEXT_COPY(question->text, text);
      questions->count++;
    }
    if (strcmp(question->text, text) == 0)
      return question;
  }
  questions->count = MAX_QUESTIONS + 1;
  return NULL;
}

/* Moves the run of neighbouring rows into the list. */
static void end_run(struct question *question) {
  int first = question->first_row, last = question->last_row;
  if (strlen(question->rows) + LONGEST_RUN >= sizeof question->rows)
    question->has_more_rows = true;
  else if (first == last)
    TEXT_APPEND(question->rows, ",", "%d", first);
  else
    TEXT_APPEND(question->rows, ",", "%d-%d", first, last);
}

void questions_add(struct questions *questions, int row, const char *format, ...) {
  char text[sizeof questions->list->text];
  va_list args;
  va_start(args, format);
  vsnprintf(text, sizeof text, format, args);
  va_end(args);
  struct question *question = find_or_add(questions, text);
  if (!question || question->last_row == row)
    return;
  if (question->last_row && row != question->last_row + 1)
    end_run(question);
  if (!question->last_row || row != question->last_row + 1)
    question->first_row = row;
  question->last_row = row;
}

void questions_print(const struct questions *questions, const char *path) {
  bool are_all = questions->count <= MAX_QUESTIONS;
  int count = are_all ? questions->count : MAX_QUESTIONS;
  import_note("%s: no profile is written, for %s%d open question%s:", path,
              are_all ? "" : "more than ", count, count == 1 ? "" : "s");
  for (int i = 0; i < count; i++) {
    struct question question = questions->list[i];
    end_run(&question);
    fprintf(stderr, "  %s %s%s: %s\n", strpbrk(question.rows, ",-") ? "rows" : "row", question.rows,
            question.has_more_rows ? " and more" : "", question.text);
  }
}
