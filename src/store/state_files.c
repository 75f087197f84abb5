/* The files of a state folder. One in the spare place is the later, since a write to the disk
 * removes it. */
#include "state_places.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static FILE *open_file(int place_fd, const char *name, int flags, const char *mode) {
  if (place_fd < 0) {
    errno = ENOENT;
    return NULL;
  }
  /* The folder keeps others out; its owner and group must be able to read what root wrote. */
  mode_t mask = umask(022);
  int fd = openat(place_fd, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644);
  umask(mask);
  FILE *file = fd < 0 ? NULL : fdopen(fd, mode);
  if (fd >= 0 && !file)
    close(fd);
  return file;
}

static int disk_fd(const struct state_folder *folder) {
  return folder->disk_is_closed ? -1 : folder->disk.fd;
}

FILE *state_folder_read(struct state_folder *folder, const char *name) {
  FILE *file = open_file(folder->spare.fd, name, O_RDONLY, "r");
  return file ? file : open_file(disk_fd(folder), name, O_RDONLY, "r");
}

static int replace(int place_fd, const char *name, file_writer *writer, const void *context,
                   struct error *error) {
  char draft[NAME_MAX + 1];
  snprintf(draft, sizeof draft, "%s.new", name);
  unlinkat(place_fd, draft, 0);
  FILE *file = open_file(place_fd, draft, O_WRONLY | O_CREAT | O_EXCL, "w");
  if (!file && place_fd < 0)
    return error_set(error, "cannot store %s: the disk is full or read-only", name);
  if (!file)
    return error_from_errno(error, "cannot store %s", name);
  writer(file, context);
  int status = 0;
  if (fflush(file) != 0 || ferror(file) || fsync(fileno(file)) < 0 ||
      renameat(place_fd, draft, place_fd, name) < 0) {
    status = error_from_errno(error, "cannot store %s", name);
    unlinkat(place_fd, draft, 0);
  }
  fclose(file);
  return status;
}

enum write_result state_folder_write(struct state_folder *folder, const char *name,
                                     file_writer *writer, const void *context,
                                     struct error *error) {
  if (replace(disk_fd(folder), name, writer, context, error) == 0) {
    unlinkat(folder->spare.fd, name, 0);
    return WRITE_DONE;
  }
  struct error unused;
  if (replace(folder->spare.fd, name, writer, context, &unused) < 0)
    return WRITE_FAILED;
  TEXT_APPEND(error->message, "; ", "it is kept in %s until the node restarts", folder->spare_path);
  return WRITE_SPARED;
}

int state_folder_rename(struct state_folder *folder, const char *name, const char *new_name) {
  if (renameat(folder->spare.fd, name, folder->spare.fd, new_name) == 0)
    return 0;
  return renameat(disk_fd(folder), name, disk_fd(folder), new_name);
}

void state_folder_remove(struct state_folder *folder, const char *name) {
  unlinkat(disk_fd(folder), name, 0);
  unlinkat(folder->spare.fd, name, 0);
}

struct listing {
  struct dirent **entries;
  int count, next;
};

static int list(int place_fd, struct listing *listing) {
  if (place_fd >= 0)
    listing->count = scandirat(place_fd, ".", &listing->entries, NULL, alphasort);
  return listing->count;
}

static void free_listing(struct listing *listing) {
  for (int i = 0; i < listing->count; i++)
    free(listing->entries[i]);
  free(listing->entries);
}

static const char *head(const struct listing *listing) {
  return listing->next < listing->count ? listing->entries[listing->next]->d_name : NULL;
}

/* The next name of two sorted listings; one that both have comes once. */
static const char *take_next(struct listing *a, struct listing *b) {
  const char *name = head(a);
  if (!name || (head(b) && strcmp(head(b), name) < 0))
    name = head(b);
  a->next += name && head(a) && strcmp(head(a), name) == 0;
  b->next += name && head(b) && strcmp(head(b), name) == 0;
  return name;
}

int state_folder_each(struct state_folder *folder, const char *pattern, file_visitor *visit,
                      void *context, struct error *error) {
  struct listing disk = {0}, spare = {0};
  int status = 0;
  if (list(disk_fd(folder), &disk) < 0 || list(folder->spare.fd, &spare) < 0)
    status = error_from_errno(error, "cannot list the state folder");
  for (const char *name; status >= 0 && (name = take_next(&disk, &spare));)
    if (fnmatch(pattern, name, 0) == 0)
      status = visit(name, context, error);
  free_listing(&disk);
  free_listing(&spare);
  return status < 0 ? -1 : 0;
}
