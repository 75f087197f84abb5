/* The subcommands of linkprobe. */
#ifndef COMMANDS_H
#define COMMANDS_H

#include "run/run_sweep.h"

struct command {
  const struct option_set *options;
  const char *common_keys; /* the common options that apply, such as "User StateDir"; NULL: all */
  const char *operands;    /* for the usage line */
  int max_operands;
  const char *summary;
  const char *examples;
  const struct probe *probe; /* makes it a sweep, which needs no `run` */
  /* Returns an exit status, or -1 with `error`. `operands` is NULL-terminated. */
  int (*run)(const struct sweep_options *options, char **operands, struct error *error);
};

extern const struct command baseline_command, check_command, pause_command, probes_command,
    replay_command, resume_command, status_command;

#endif
