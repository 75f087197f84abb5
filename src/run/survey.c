#include "run/survey.h"

#include "base/array.h"
#include "base/text.h"
#include "store/failure.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A typo beside a folder such as /tmp must not take long. */
#define MAX_NEIGHBOURS 1000

static bool parse_name(const char *name, const struct probe *probe, struct state_file *file) {
  size_t length = strlen(probe->options->command);
  if (strncmp(name, probe->options->command, length) != 0)
    return false;
  *file = (struct state_file){.probe = probe};
  TEXT_COPY(file->name, name);
  const char *rest = name + length;
  int used = 0;
  if (sscanf(rest, "-%63[a-z0-9_]%n", file->block, &used) < 1)
    return false;
  rest += used;
  if (sscanf(rest, "-%16[0-9a-f]%n", file->digest, &used) == 1)
    rest += used;
  /* A block whose every sweep has failed has no state file, and must be listed all the same. */
  if (strcmp(rest, ".jsonl" FAILURE_SUFFIX) == 0)
    file->name[strlen(name) - strlen(FAILURE_SUFFIX)] = '\0';
  else if (strcmp(rest, ".jsonl") != 0)
    return false;
  return true;
}

struct listing {
  struct state_file *files; /* has room for one more */
  size_t count;
};

static int add_file(const char *name, void *context, struct error *error) {
  struct listing *listing = context;
  size_t kind = 0;
  while (probes[kind] && !parse_name(name, probes[kind], &listing->files[listing->count]))
    kind++;
  if (!probes[kind])
    return 0;
  for (size_t i = 0; i < listing->count; i++)
    if (strcmp(listing->files[i].name, listing->files[listing->count].name) == 0)
      return 0;
  struct state_file *files = array_with_room(listing->files, listing->count + 1, sizeof *files);
  if (!files)
    return error_no_memory(error);
  *listing = (struct listing){files, listing->count + 1};
  return 0;
}

static struct state_file *list_files(struct state_folder *folder, size_t *count,
                                     struct error *error) {
  struct listing listing = {.files = malloc(sizeof *listing.files)};
  if (!listing.files) {
    error_format(error, "out of memory");
    return NULL;
  }
  if (state_folder_each(folder, "*-*.jsonl*", add_file, &listing, error) < 0) {
    free(listing.files);
    return NULL;
  }
  *count = listing.count;
  return listing.files;
}

static bool has_block(const struct state_file *files, size_t count, const char *block) {
  for (size_t i = 0; i < count; i++)
    if (strcmp(files[i].block, block) == 0)
      return true;
  return false;
}

static void name_the_blocks(const struct state_file *files, size_t count, const char *wanted,
                            struct error *error) {
  char names[400] = "";
  for (size_t i = 0; i < count; i++)
    if (!has_block(files, i, files[i].block))
      TEXT_APPEND(names, ", ", "%s", files[i].block);
  error_format(error, "nothing is stored for a block \"%s\"; the blocks with state are: %s", wanted,
               count ? names : "none");
}

struct state_file *survey_files(struct state_folder *folder, const char *block, size_t *count,
                                struct error *error) {
  struct state_file *files = list_files(folder, count, error);
  if (!files || !block)
    return files;
  if (!has_block(files, *count, block)) {
    name_the_blocks(files, *count, block, error);
    free(files);
    return NULL;
  }
  size_t kept = 0;
  for (size_t i = 0; i < *count; i++)
    if (strcmp(files[i].block, block) == 0)
      files[kept++] = files[i];
  *count = kept;
  return files;
}

bool survey_folder_is_missing(const char *path) {
  struct error unused;
  struct state_folder *folder = state_folder_view(path, &unused);
  bool is_missing = !folder && errno == ENOENT;
  state_folder_close(folder);
  return is_missing;
}

static bool holds_state(const char *path) {
  struct error unused;
  size_t count = 0;
  struct state_folder *folder = state_folder_view(path, &unused);
  if (folder)
    free(list_files(folder, &count, &unused));
  state_folder_close(folder);
  return count > 0;
}

/* Where the probes run as nobody, a folder has locks and pauses and never any state. */
static bool is_in_use(const char *path) {
  struct error unused;
  struct state_folder *folder = state_folder_view(path, &unused);
  bool has_locks = folder && state_folder_has_locks(folder);
  state_folder_close(folder);
  return has_locks || holds_state(path);
}

/* Puts the deepest folder of `path` that exists in `parent`. Returns what follows the first name
 * that does not: "/state" for /srv/typo/state. */
static const char *split_at_missing_name(const char *path, char parent[PATH_MAX]) {
  snprintf(parent, PATH_MAX, "%s", *path == '/' ? "" : ".");
  const char *name_end = path;
  for (;;) {
    name_end += strspn(name_end, "/");
    name_end += strcspn(name_end, "/");
    char head[PATH_MAX];
    snprintf(head, sizeof head, "%.*s", (int)(name_end - path), path);
    if (!*name_end || access(head, F_OK) < 0)
      return name_end;
    snprintf(parent, PATH_MAX, "%s", head);
  }
}

/* The folders in use whose paths differ from `path` in its first missing name alone. */
static void list_neighbours(const char *path, char *names, size_t size) {
  char parent[PATH_MAX];
  const char *rest = split_at_missing_name(path, parent);
  DIR *entries = opendir(*parent ? parent : "/");
  if (!entries)
    return;
  const struct dirent *entry;
  for (int i = 0; i < MAX_NEIGHBOURS && (entry = readdir(entries)); i++) {
    char neighbour[PATH_MAX];
    int length = snprintf(neighbour, sizeof neighbour, "%s/%s%s", parent, entry->d_name, rest);
    if (length < PATH_MAX && *entry->d_name != '.' && is_in_use(neighbour))
      text_append(names, size, ", ", "%s", neighbour);
  }
  closedir(entries);
}

bool survey_other_folders(const char *path, struct error *error) {
  char names[300] = "";
  list_neighbours(path, names, sizeof names);
  if (!strstr(names, DEFAULT_STATE_DIR) && holds_state(DEFAULT_STATE_DIR))
    TEXT_APPEND(names, ", ", "%s", DEFAULT_STATE_DIR);
  text_make_printable(names);
  if (*names)
    error_format(error, "there is no state folder %.120s; state is stored in %s", path, names);
  else
    error_format(error, "there is no state folder %.120s; the default is " DEFAULT_STATE_DIR, path);
  return *names;
}
