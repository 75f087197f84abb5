#include "known_faults.h"

#include "base/clock.h"
#include "model/record.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

/* A sweep that is older was run by hand, and nobody is being paged for its faults. */
#define RECENT_SECONDS 86400

static void add_faults(int folder_fd, const char *name, json_t *parts) {
  int fd = openat(folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (fd < 0)
    return;
  FILE *file = fdopen(fd, "r");
  if (!file) {
    close(fd);
    return;
  }
  struct sweep sweep = {0};
  struct error unused;
  size_t line_number = 0;
  record_read_sweep(file, &sweep, RECORD_STATE, &line_number, &unused);
  fclose(file);
  bool is_recent = sweep.wall_seconds > clock_wall_seconds() - RECENT_SECONDS;
  for (size_t i = 0; i < sweep.fault_count && is_recent; i++) {
    const struct fault *fault = &sweep.faults[i];
    if (!fault->is_warning && strcmp(fault->medium, NCCL_MEDIUM) != 0)
      json_array_append_new(parts, json_string(fault->blame));
  }
  sweep_clear(&sweep);
}

json_t *nccl_known_faults(const char *state_dir, const char *command) {
  json_t *parts = json_array();
  DIR *folder = opendir(state_dir);
  if (!folder)
    return parts;
  char pattern[32];
  snprintf(pattern, sizeof pattern, "%s-*.jsonl", command);
  for (const struct dirent *entry; (entry = readdir(folder));)
    if (fnmatch(pattern, entry->d_name, 0) == 0)
      add_faults(dirfd(folder), entry->d_name, parts);
  closedir(folder);
  return parts;
}

static bool is_in_name(char letter) {
  return isalnum((unsigned char)letter) || letter == '-' || letter == '.';
}

bool nccl_part_mentions(const char *part, const char *name) {
  for (const char *at = part; *name && (at = strstr(at, name)); at++)
    if ((at == part || !is_in_name(at[-1])) && !is_in_name(at[strlen(name)]))
      return true;
  return false;
}
