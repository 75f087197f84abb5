#include "sysfs/file.h"

#include "base/parse.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

struct sysfs_path sysfs_join(const char *folder, const char *name) {
  struct sysfs_path path;
  snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
  return path;
}

struct sysfs_path sysfs_device_folder(const struct port_address *address) {
  return sysfs_join(address->number ? PORT_RDMA_DEVICES : PORT_INTERFACES, address->device);
}

struct sysfs_path sysfs_port_folder(const struct port_address *address) {
  struct sysfs_path path = sysfs_device_folder(address);
  if (address->number)
    TEXT_APPEND(path.text, "/", "ports/%d", address->number);
  return path;
}

bool sysfs_has(const char *folder, const char *name) {
  return faccessat(AT_FDCWD, sysfs_join(folder, name).text, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

bool sysfs_read_text(const char *folder, const char *name, char *text, size_t size) {
  *text = '\0';
  int fd = open(sysfs_join(folder, name).text, O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return true;
  ssize_t length = read(fd, text, size - 1);
  close(fd);
  if (length < 0)
    return false;
  text[length] = '\0';
  return true;
}

struct sysfs_value sysfs_read(const char *folder, const char *name) {
  struct sysfs_value value = {0};
  value.refused = !sysfs_read_text(folder, name, value.text, sizeof value.text);
  size_t length = strcspn(value.text, "\r\n");
  while (length && value.text[length - 1] == ' ')
    length--;
  value.text[length] = '\0';
  text_make_printable(value.text);
  return value;
}

struct sysfs_value sysfs_link_name(const char *folder, const char *name) {
  struct sysfs_value value = {0};
  char target[PATH_MAX];
  ssize_t length = readlink(sysfs_join(folder, name).text, target, sizeof target - 1);
  if (length <= 0)
    return value;
  target[length] = '\0';
  TEXT_COPY(value.text, basename(target));
  text_make_printable(value.text);
  return value;
}

int64_t sysfs_count(const struct sysfs_value *value, int64_t max) {
  int64_t count;
  struct error unused;
  return parse_integer(value->text, 0, max, &count, &unused) == 0 ? count : -1;
}
