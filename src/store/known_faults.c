#include "store/known_faults.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "store/store.h"

#include <math.h>
#include <string.h>

/* A sweep that is older was run by hand, and nobody is being paged for its faults. */
#define RECENT_SECONDS 86400

struct search {
  struct state_folder *folder;
  const char *plugin, *own_medium;
  struct known_faults *found;
};

bool known_faults_add(struct known_faults *faults, const struct known_fault *fault) {
  struct known_fault *items = array_with_room(faults->items, faults->count, sizeof *items);
  if (!items)
    return false;
  items[faults->count++] = *fault;
  faults->items = items;
  return true;
}

static void add_faults(const struct search *search, const struct sweep *sweep) {
  for (size_t i = 0; i < sweep->fault_count; i++) {
    const struct fault *fault = &sweep->faults[i];
    if (fault->is_warning || strcmp(fault->medium, search->own_medium) == 0)
      continue;
    struct known_fault known = {.state = fault->state, .is_wide = fault->is_wide};
    TEXT_COPY(known.blame, fault->blame);
    TEXT_COPY(known.probe, search->plugin);
    known_faults_add(search->found, &known);
  }
}

static int read_block(const char *name, void *context, struct error *error) {
  const struct search *search = context;
  struct sweep sweep = {0};
  if (store_view(search->folder, name, NULL, &sweep, error) == 0 &&
      fabs(clock_wall_seconds() - sweep.wall_seconds) < RECENT_SECONDS)
    add_faults(search, &sweep);
  sweep_clear(&sweep);
  return 0;
}

void known_faults_read(struct known_faults *faults, const char *state_dir, const char *command,
                       const char *plugin, const char *own_medium) {
  struct error unused;
  struct search search = {state_folder_view(state_dir, &unused), plugin, own_medium, faults};
  char pattern[TEST_SIZE + 16];
  snprintf(pattern, sizeof pattern, "%s-*.jsonl", command);
  if (search.folder)
    state_folder_each(search.folder, pattern, read_block, &search, &unused);
  state_folder_close(search.folder);
}
