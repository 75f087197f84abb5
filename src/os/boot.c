#include "os/boot.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void read_first_line(const char *path, char *line, size_t size) {
  FILE *file = fopen(path, "re");
  if (!file || !fgets(line, (int)size, file))
    *line = '\0';
  if (file)
    fclose(file);
  line[strcspn(line, "\n")] = '\0';
  text_make_printable(line);
}

void boot_read_id(char *id, size_t size) {
  read_first_line("/proc/sys/kernel/random/boot_id", id, size);
}

double boot_age_seconds(void) {
  char uptime[64];
  read_first_line("/proc/uptime", uptime, sizeof uptime);
  return *uptime ? strtod(uptime, NULL) : INFINITY;
}
