#include "pauses.h"

#include "base/clock.h"
#include "store/state_folder.h"

#define GAP_SECONDS 0.1

bool pauses_find(const struct rank_settings *settings, char reason[REASON_SIZE]) {
  static double next_seconds;
  if (!*settings->state_dir || clock_monotonic_seconds() < next_seconds)
    return false;
  next_seconds = clock_monotonic_seconds() + GAP_SECONDS;
  struct error unused;
  struct state_folder *folder = state_folder_view(settings->state_dir, &unused);
  struct pause pause;
  bool is_paused = state_folder_paused(folder, false, NULL, &pause);
  state_folder_close(folder);
  if (is_paused)
    snprintf(reason, REASON_SIZE, "is paused by \"%s\"", pause.name);
  return is_paused;
}
