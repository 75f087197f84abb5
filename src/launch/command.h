/* A command line and its variables, put together word by word. */
#ifndef LAUNCH_COMMAND_H
#define LAUNCH_COMMAND_H

#include "run/probe.h"

#include <limits.h>

struct words {
  char **items; /* NULL-terminated */
  int count;
};

/* A zeroed one is empty. A lack of memory shows when it is started. */
struct command {
  struct words argv, environment;
  bool extends_library_path; /* its own setting already holds that of the option Environment */
  bool is_incomplete;
};

/* A NULL word counts as a lack of memory. */
#define COMMAND_ADD(command, ...)                                                                  \
  command_add_all((command), (const char *[]){__VA_ARGS__},                                        \
                  (int)(sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)))
void command_add_all(struct command *command, const char *const *words, int count);
void command_add_format(struct command *command, const char *format, ...) PRINTF_LIKE(2, 3);
/* NAME=VALUE. Of two settings the later stands. */
void command_set(struct command *command, const char *format, ...) PRINTF_LIKE(2, 3);

/* Starts it, with the option Environment over its own variables, and empties `command`. */
struct child *command_start(struct command *command, const struct run *run, struct error *error);

/* Runs it to its end, and gives what it printed on stdout and then stderr, for the caller to free.
 * `error` then says how it ended. NULL if it cannot be run, or is not done in time. */
char *command_output(struct command *command, const struct run *run, double seconds,
                     struct error *error);

/* Finds a program as the shell would. */
bool command_find(const char *program, char path[PATH_MAX]);

#endif
