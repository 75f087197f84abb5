#include "store/failure.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/text.h"

#include <limits.h>

static void write_failure(FILE *file, const void *context) {
  struct error error = *(const struct error *)context;
  text_make_printable(error.message);
  json_t *record = json_pack("{sf ss}", "time", clock_wall_seconds(), "message", error.message);
  json_dumpf(record, file, JSON_COMPACT);
  json_decref(record);
}

void failure_save(struct state_folder *folder, const char *state_name, const struct error *error) {
  char name[NAME_MAX + 1];
  snprintf(name, sizeof name, "%s" FAILURE_SUFFIX, state_name);
  struct error unused;
  if (state_folder_stores(folder))
    state_folder_write(folder, name, write_failure, error, &unused);
}

struct failure failure_load(struct state_folder *folder, const char *state_name) {
  char name[NAME_MAX + 1];
  snprintf(name, sizeof name, "%s" FAILURE_SUFFIX, state_name);
  struct failure failure = {0};
  FILE *file = state_folder_read(folder, name);
  if (!file)
    return failure;
  json_t *record = json_loadf(file, 0, NULL);
  failure.wall_seconds = field_number(record, "time");
  TEXT_COPY(failure.error.message, field_text(record, "message"));
  text_make_printable(failure.error.message);
  json_decref(record);
  fclose(file);
  return failure;
}
