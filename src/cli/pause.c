/* linkprobe pause and resume. */
#include "cli/commands.h"

#include "base/clock.h"
#include "base/text.h"
#include "run/survey.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

struct pause_options {
  struct sweep_options common;
  double seconds;
  bool keep_health;
  bool list;
  bool all;
  bool create;
};

static int read_name(const char *text, char name[PAUSE_NAME_SIZE], struct error *error) {
  text = text ? text : "manual";
  if (!*text || text[strspn(text, NAME_LETTERS)] || strlen(text) >= PAUSE_NAME_SIZE)
    return error_set(error, "the name \"%.80s\" must be 1 to %d letters, digits, _ and -", text,
                     PAUSE_NAME_SIZE - 1);
  snprintf(name, PAUSE_NAME_SIZE, "%s", text);
  return 0;
}

static void list_pauses(struct state_folder *folder) {
  struct pause pause;
  for (bool first = true; state_folder_next_pause(folder, first, &pause); first = false)
    printf("%s: %.0f s left%s\n", pause.name, ceil(pause.until_wall_seconds - clock_wall_seconds()),
           pause.keeps_health ? ", health is still read" : "");
}

static int hold(struct state_folder *folder, const struct pause_options *options,
                struct pause *pause, struct error *error) {
  double deadline = clock_monotonic_seconds() + options->common.timeout_seconds;
  pause->until_wall_seconds = clock_wall_seconds() + options->seconds;
  pause->keeps_health = options->keep_health;
  if (state_folder_pause(folder, pause, error) < 0)
    return -1;
  /* Whoever takes these locks after this looks for a pause before touching a GPU. */
  if (!state_folder_lock(folder, LOCK_SWEEP, true, deadline, (struct watch){0}) ||
      !state_folder_lock(folder, LOCK_GPUS, false, deadline, (struct watch){0}))
    return error_set(error, "paused, but a sweep has not ended within %g s",
                     options->common.timeout_seconds);
  return 0;
}

/* A pause in a mistyped folder would keep no sweep off the GPUs. A node that has not been swept yet
 * has no folder either, so a new pause is refused only where another folder is in use. */
static struct state_folder *open_folder(const struct pause_options *options, bool adds_pause,
                                        struct error *error) {
  const char *path = state_dir_path(&options->common);
  if (!options->create && options->common.state_dir && survey_folder_is_missing(path)) {
    if (survey_other_folders(path, error) || !adds_pause) {
      TEXT_APPEND(error->message, ". ", "With --create a new folder is made");
      return NULL;
    }
    fprintf(stderr, "linkprobe: %s. Making it.\n", error->message);
  }
  return state_folder_open(path, NULL, error);
}

static int run_pause(const struct sweep_options *common, char **operands, struct error *error) {
  const struct pause_options *options = (const struct pause_options *)common;
  struct pause pause;
  if (read_name(operands[0], pause.name, error) < 0)
    return -1;
  struct state_folder *folder = open_folder(options, !options->list, error);
  if (!folder)
    return -1;
  if (options->list)
    list_pauses(folder);
  int status = options->list ? 0 : hold(folder, options, &pause, error);
  state_folder_close(folder);
  return status;
}

static int run_resume(const struct sweep_options *common, char **operands, struct error *error) {
  const struct pause_options *options = (const struct pause_options *)common;
  char name[PAUSE_NAME_SIZE];
  if (read_name(operands[0], name, error) < 0)
    return -1;
  struct state_folder *folder = open_folder(options, false, error);
  if (!folder)
    return -1;
  int count = state_folder_resume(folder, options->all ? NULL : name, error);
  /* No error: a pause may have expired before its job ended. */
  if (count == 0 && !options->all)
    printf("There is no pause \"%s\".\n", name);
  struct pause other;
  if (count >= 0 && state_folder_next_pause(folder, true, &other)) {
    puts("Still paused by:");
    list_pauses(folder);
  }
  state_folder_close(folder);
  return count < 0 ? -1 : EXIT_HEALTHY;
}

static void set_defaults(struct sweep_options *common) {
  common->timeout_seconds = 20;
  ((struct pause_options *)common)->seconds = 3600;
}

#define FIELD(name) OPTION_FIELD(struct pause_options, name)

#define CREATE_SPEC                                                                                \
  { "Create", NULL, "make the state folder if there is none", option_boolean, FIELD(create) }

static const struct option_spec pause_specs[] = {
    {"For", "TIME", "how long, such as 90, 15m or 7d (1h)", option_seconds, FIELD(seconds),
     .min = 0.1, .max = 400 * 86400.0},
    {"KeepHealth", NULL, "go on reading link status, which disturbs no job but blocks a GPU reset",
     option_boolean, FIELD(keep_health)},
    {"List", NULL, "show the pauses in force, and add none", option_boolean, FIELD(list)},
    CREATE_SPEC,
    {0},
};

const struct command pause_command = {
    .options = &(struct option_set){"pause", pause_specs, .size = sizeof(struct pause_options),
                                    .set_defaults = set_defaults},
    .common_keys = "StateDir Timeout",
    .operands = "[NAME]",
    .max_operands = 1,
    .summary = "End a running sweep, and keep sweeps off this node's GPUs",
    .examples = "  linkprobe pause && nvidia-smi --gpu-reset && linkprobe resume\n"
                "  linkprobe pause job42 --for 2d --keep-health\n",
    .run = run_pause,
};

static const struct option_spec resume_specs[] = {
    {"All", NULL, "end every pause", option_boolean, FIELD(all)},
    CREATE_SPEC,
    {0},
};

const struct command resume_command = {
    .options = &(struct option_set){"resume", resume_specs, .size = sizeof(struct pause_options)},
    .common_keys = "StateDir",
    .operands = "[NAME]",
    .max_operands = 1,
    .summary = "End a pause",
    .examples = "  linkprobe resume job42\n  linkprobe resume --all\n",
    .run = run_resume,
};
