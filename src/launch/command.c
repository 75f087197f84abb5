#include "command.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"

#include <fcntl.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Linux's limit on one argument. */
#define LONGEST_ARGUMENT (128 << 10)
#define LONGEST_OUTPUT (64 << 20)

/* Takes ownership of `word`. */
static void append(struct command *command, struct words *words, char *word) {
  char **items = word ? array_with_room(words->items, words->count + 1, sizeof *items) : NULL;
  if (!items) {
    free(word);
    command->is_incomplete = true;
    return;
  }
  items[words->count++] = word;
  items[words->count] = NULL;
  words->items = items;
}

PRINTF_LIKE(1, 0) static char *format_word(const char *format, va_list args) {
  char *word;
  return vasprintf(&word, format, args) < 0 ? NULL : word;
}

void command_add_all(struct command *command, const char *const *words, int count) {
  for (int i = 0; i < count; i++)
    append(command, &command->argv, words[i] ? strdup(words[i]) : NULL);
}

void command_add_format(struct command *command, const char *format, ...) {
  va_list args;
  va_start(args, format);
  append(command, &command->argv, format_word(format, args));
  va_end(args);
}

void command_set(struct command *command, const char *format, ...) {
  va_list args;
  va_start(args, format);
  append(command, &command->environment, format_word(format, args));
  va_end(args);
}

static void free_words(struct words *words) {
  for (int i = 0; i < words->count; i++)
    free(words->items[i]);
  free(words->items);
}

static int check(const struct command *command, struct error *error) {
  if (command->is_incomplete)
    return error_no_memory(error);
  for (int i = 0; i < command->argv.count; i++)
    if (strlen(command->argv.items[i]) >= LONGEST_ARGUMENT)
      return error_set(error, "Hosts: the names take more than 128 KiB; leave out their domain");
  return 0;
}

static struct child *start(struct command *command, const struct run *run, int input_fd,
                           struct error *error) {
  const struct option_texts *variables = &run->options->environment;
  for (int i = 0; i < variables->count; i++) {
    bool is_library_path =
        strncmp(variables->items[i], "LD_LIBRARY_PATH=", strlen("LD_LIBRARY_PATH=")) == 0;
    if (!is_library_path || !command->extends_library_path)
      command_set(command, "%s", variables->items[i]);
  }
  struct child *child = NULL;
  if (check(command, error) == 0)
    child =
        child_start((const char *const *)command->argv.items,
                    (const char *const *)command->environment.items, input_fd, run->watch, error);
  free_words(&command->argv);
  free_words(&command->environment);
  *command = (struct command){0};
  return child;
}

struct child *command_start(struct command *command, const struct run *run, struct error *error) {
  return start(command, run, -1, error);
}

static int copy_output(struct child *child, double until_seconds, FILE *copy, struct error *error) {
  const char *line;
  enum child_event event;
  while ((event = child_receive_line(child, until_seconds, &line, error)) == CHILD_MESSAGE) {
    fprintf(copy, "%s\n", line);
    if (ftell(copy) > LONGEST_OUTPUT)
      return error_set(error, "printed without end");
  }
  /* The end of its output is all that tells that it has finished. */
  if (event != CHILD_FAILED)
    return error_set(error, "did not answer in time");
  fputs(child_stderr(child), copy);
  return 0;
}

char *command_output(struct command *command, const struct run *run, double seconds,
                     struct error *error) {
  double until_seconds = fmin(clock_monotonic_seconds() + seconds, run->deadline_seconds);
  int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
  struct child *child = start(command, run, nothing, error);
  if (nothing >= 0)
    close(nothing);
  if (!child)
    return NULL;
  char *text = NULL;
  size_t size;
  FILE *copy = open_memstream(&text, &size);
  int status = copy ? copy_output(child, until_seconds, copy, error) : error_no_memory(error);
  child_stop(child, 0, 0);
  if (copy && fclose(copy) != 0)
    status = error_no_memory(error);
  if (status == 0)
    return text;
  free(text);
  return NULL;
}

bool command_find(const char *program, char path[PATH_MAX]) {
  text_copy(path, PATH_MAX, program);
  if (strchr(program, '/'))
    return access(path, X_OK) == 0;
  const char *folders = getenv("PATH");
  if (!folders)
    folders = "/bin:/usr/bin";
  while (*folders) {
    int length = (int)strcspn(folders, ":");
    snprintf(path, PATH_MAX, "%.*s/%s", length, folders, program);
    if (access(path, X_OK) == 0)
      return true;
    folders += length + (folders[length] == ':');
  }
  return false;
}
