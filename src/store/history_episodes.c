/* Brings a history up to date with a sweep. */
#include "history_log.h"

#include "base/clock.h"
#include "base/name_map.h"
#include "base/text.h"

#include <string.h>

/* Ends the episodes whose faults are gone, and notes the others in `standing`. */
static bool end_episodes(struct history_log *log, const struct sweep *sweep, double wall_seconds,
                         const char *ending, json_t *standing) {
  bool has_changed = false;
  json_t *blamed = sweep_blamed_parts(sweep);
  for (size_t i = 0; i < log->episode_count; i++) {
    struct episode *episode = &log->episodes[i];
    if (episode->until_wall_seconds)
      continue;
    long is_warning = name_map_get(blamed, episode->blame);
    if (is_warning == episode->is_warning) {
      name_map_put(standing, episode->blame, i);
      continue;
    }
    episode->until_wall_seconds = wall_seconds;
    if (is_warning < 0)
      TEXT_COPY(episode->ending, ending);
    else
      TEXT_COPY(episode->ending, is_warning ? "now a warning" : "now a fault");
    has_changed = true;
  }
  json_decref(blamed);
  return has_changed;
}

/* An episode keeps its first message, since later ones may quote a link that is recovering. Only
 * one that first names a cause replaces it. */
static bool learn_causes(struct history_log *log, const struct sweep *sweep,
                         const json_t *standing) {
  bool has_changed = false;
  for (size_t i = 0; i < sweep->fault_count; i++) {
    const struct fault *fault = &sweep->faults[i];
    long index = name_map_get(standing, fault->blame);
    if (index < 0 || !*fault->cause || log->episodes[index].has_cause)
      continue;
    TEXT_COPY(log->episodes[index].message, fault->message);
    log->episodes[index].has_cause = true;
    has_changed = true;
  }
  return has_changed;
}

/* Forgets the oldest episodes that have ended, until `wanted` more fit or none is left. */
static void make_room(struct history_log *log, size_t wanted) {
  size_t kept = 0;
  size_t count = log->episode_count;
  for (size_t i = 0; i < log->episode_count; i++) {
    if (count + wanted > MAX_EPISODES && log->episodes[i].until_wall_seconds)
      count--;
    else
      memmove(&log->episodes[kept++], &log->episodes[i], sizeof *log->episodes);
  }
  log->episode_count = kept;
}

static int begin_episodes(struct history_log *log, const struct sweep *sweep,
                          const json_t *standing, struct error *error) {
  for (size_t i = 0; i < sweep->fault_count && log->episode_count < MAX_EPISODES; i++) {
    const struct fault *fault = &sweep->faults[i];
    if (name_map_get(standing, fault->blame) >= 0)
      continue;
    struct episode *episode = history_add_episode(log, fault->blame, error);
    if (!episode)
      return -1;
    TEXT_COPY(episode->message, fault->message);
    episode->is_warning = fault->is_warning;
    episode->has_cause = *fault->cause;
    episode->since_wall_seconds = fault->since_wall_seconds;
  }
  return 0;
}

/* Returns whether anything has changed. */
static int update_episodes(struct history_log *log, const struct sweep *sweep, double wall_seconds,
                           const char *ending, struct error *error) {
  json_t *standing = json_object();
  bool some_ended = end_episodes(log, sweep, wall_seconds, ending, standing);
  bool some_explained = learn_causes(log, sweep, standing);
  size_t new_count = sweep->fault_count - json_object_size(standing);
  make_room(log, new_count);
  int status = begin_episodes(log, sweep, standing, error);
  json_decref(standing);
  return status < 0 ? -1 : some_ended || some_explained || new_count;
}

static bool has_readings(const struct sweep *sweep) {
  for (size_t i = 0; i < sweep->link_count; i++)
    if (sweep->links[i].tried && sweep->links[i].reading.outcome != LINK_SKIPPED)
      return true;
  return false;
}

static int update(struct state_folder *folder, const char *state_name, const struct sweep *sweep,
                  double wall_seconds, const char *ending, struct error *error) {
  struct history_log log = {0};
  int has_changed = history_load(folder, state_name, NULL, &log, error);
  if (has_changed == 0)
    has_changed = update_episodes(&log, sweep, wall_seconds, ending, error);
  if (has_changed >= 0 && has_readings(sweep))
    has_changed = history_add_levels(&log, sweep, error) < 0 ? -1 : 1;
  int status = has_changed > 0 ? history_save(folder, state_name, &log, error) : has_changed;
  history_clear(&log);
  return status;
}

int history_add_sweep(struct state_folder *folder, const char *state_name,
                      const struct sweep *sweep, struct error *error) {
  return update(folder, state_name, sweep, sweep->wall_seconds, "cleared", error);
}

int history_add_change(struct state_folder *folder, const char *state_name,
                       const struct sweep *sweep, const char *ending, struct error *error) {
  return update(folder, state_name, sweep, clock_wall_seconds(), ending, error);
}
