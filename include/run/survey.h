/* Finds stored state without changing or making anything. */
#ifndef SURVEY_H
#define SURVEY_H

#include "run/probe.h"
#include "store/state_folder.h"

#include <limits.h>

/* A file of stored state: COMMAND-BLOCK[-DIGEST].jsonl. */
struct state_file {
  char name[NAME_MAX + 1];
  const struct probe *probe;
  char block[BLOCK_NAME_SIZE];
  char digest[17]; /* of the options that shape values; empty for the defaults */
};

/* The state files of a folder, in order of name, for the caller to free.
 * With a `block`, only that block's; that none has this name is an error which names those that
 * exist. */
struct state_file *survey_files(struct state_folder *folder, const char *block, size_t *count,
                                struct error *error);

bool survey_folder_is_missing(const char *path);

/* Says in `error` that the folder `path` does not exist, and names those that may have been meant:
 * any in use that differs from it in one name, and the default if it holds state. Returns whether
 * there are any. */
bool survey_other_folders(const char *path, struct error *error);

#endif
