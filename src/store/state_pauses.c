/* A pause is all in its file's name: pause.NAME.UNTIL[.health]. That needs no free block, and lets
 * `nobody` see pauses through a descriptor which root opened. One that a read-only disk will not
 * let go of is ended by a file in the spare place, with ENDED before the same name. */
#include "state_places.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ENDED "ended."

static int make_file(const struct place *place, const char *name) {
  return mknodat(place->fd, name, S_IFREG | 0600, 0) < 0 && errno != EEXIST ? -1 : 0;
}

static bool parse_pause(const char *file, struct pause *pause) {
  int name_end = 0;
  if (sscanf(file, "pause.%63[^.].%n", pause->name, &name_end) < 1 || !name_end)
    return false;
  char *rest;
  pause->until_wall_seconds = (double)strtoll(file + name_end, &rest, 10) / 1000;
  pause->keeps_health = strcmp(rest, ".health") == 0;
  text_make_printable(pause->name);
  return true;
}

static bool has_expired(const struct pause *pause) {
  return pause->until_wall_seconds <= clock_wall_seconds();
}

static void rewind_place(const struct place *place) {
  if (place->entries)
    rewinddir(place->entries);
}

static const char *next_file(const struct place *place) {
  const struct dirent *entry = place->entries ? readdir(place->entries) : NULL;
  return entry ? entry->d_name : NULL;
}

/* The name of the pause's file that `file` ends, or NULL. */
static const char *ended_file(const char *file) {
  return strncmp(file, ENDED, strlen(ENDED)) == 0 ? file + strlen(ENDED) : NULL;
}

static bool is_in_force(const struct state_folder *folder, const struct place *place,
                        const char *file, const struct pause *pause) {
  if (has_expired(pause))
    return false;
  if (place == &folder->spare)
    return true;
  rewind_place(&folder->spare);
  for (const char *other; (other = next_file(&folder->spare));)
    if (ended_file(other) && strcmp(ended_file(other), file) == 0)
      return false;
  return true;
}

static void begin_at(struct state_folder *folder, struct place *place) {
  folder->pause_place = place;
  rewind_place(place);
}

static const char *next_pause_file(struct state_folder *folder, bool first, struct pause *pause) {
  if (first) {
    state_folder_find_spare(folder);
    begin_at(folder, &folder->disk);
  }
  for (;;) {
    const char *file = next_file(folder->pause_place);
    if (file && parse_pause(file, pause))
      return file;
    if (!file && folder->pause_place == &folder->spare)
      return NULL;
    if (!file)
      begin_at(folder, &folder->spare);
  }
}

bool state_folder_next_pause(struct state_folder *folder, bool first, struct pause *pause) {
  for (const char *file; folder && (file = next_pause_file(folder, first, pause)); first = false)
    if (is_in_force(folder, folder->pause_place, file, pause))
      return true;
  return false;
}

bool state_folder_paused(struct state_folder *folder, bool for_health, const char *own_pause,
                         struct pause *pause) {
  for (bool first = true; state_folder_next_pause(folder, first, pause); first = false) {
    bool is_own = own_pause && strcmp(pause->name, own_pause) == 0;
    if (!is_own && !(for_health && pause->keeps_health))
      return true;
  }
  return false;
}

static int end_pause(struct state_folder *folder, const char *file, const struct pause *pause,
                     struct error *error) {
  if (unlinkat(folder->pause_place->fd, file, 0) == 0 || errno == ENOENT || has_expired(pause))
    return 0;
  error_format_errno(error, "cannot end the pause \"%s\"", pause->name);
  char ending[NAME_MAX + 1];
  snprintf(ending, sizeof ending, ENDED "%s", file);
  return folder->pause_place == &folder->disk ? make_file(&folder->spare, ending) : -1;
}

static void remove_old_endings(const struct state_folder *folder) {
  struct pause pause;
  rewind_place(&folder->spare);
  for (const char *file; (file = next_file(&folder->spare));)
    if (ended_file(file) && parse_pause(ended_file(file), &pause) && has_expired(&pause))
      unlinkat(folder->spare.fd, file, 0);
}

/* Removes expired pauses, and those called `name` (any, if NULL) but for the file `keep`. */
static int remove_pauses(struct state_folder *folder, const char *name, const char *keep,
                         struct error *error) {
  int count = 0;
  struct pause pause;
  const char *file;
  for (bool first = true; (file = next_pause_file(folder, first, &pause)); first = false) {
    bool in_force = is_in_force(folder, folder->pause_place, file, &pause);
    bool is_meant = (!name || strcmp(name, pause.name) == 0) && strcmp(file, keep) != 0;
    if (in_force && !is_meant)
      continue;
    if (end_pause(folder, file, &pause, error) < 0)
      return -1;
    count += in_force;
  }
  remove_old_endings(folder);
  return count;
}

int state_folder_pause(struct state_folder *folder, const struct pause *pause,
                       struct error *error) {
  char file[NAME_MAX];
  snprintf(file, sizeof file, "pause.%s.%.0f%s", pause->name,
           ceil(pause->until_wall_seconds * 1000), pause->keeps_health ? ".health" : "");
  if (make_file(&folder->disk, file) < 0) {
    error_format_errno(error, "cannot store the pause");
    if (make_file(&folder->spare, file) < 0)
      return -1;
  }
  return remove_pauses(folder, pause->name, file, error) < 0 ? -1 : 0;
}

int state_folder_resume(struct state_folder *folder, const char *name, struct error *error) {
  return remove_pauses(folder, name, "", error);
}
