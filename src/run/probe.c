#include "run/run_sweep.h"

#include "base/text.h"

#include <unistd.h>

const char *state_dir_path(const struct sweep_options *options) {
  return options->state_dir ? options->state_dir : DEFAULT_STATE_DIR;
}

int enter_state_folder(const struct sweep_options *options, struct state_folder **folder,
                       struct error *error) {
  struct account account;
  *folder = NULL;
  if (account_find(options->user, &account, error) < 0)
    return -1;
  if (options->state_dir || account_keeps_state(&account, options->user)) {
    *folder = state_folder_open(state_dir_path(options), &account, error);
    if (!*folder)
      return -1;
  }
  return account_become(&account, error);
}

int probe_skip_all(struct run *run, const char *reason, struct error *error) {
  for (size_t i = 0; i < run->previous->link_count; i++) {
    const struct link *earlier = &run->previous->links[i];
    if (earlier->retired)
      continue;
    struct link *link = sweep_copy_link(run->sweep, run->previous, earlier, error);
    if (!link)
      return -1;
    if (!run->options->health)
      link_unmeasured(link, LINK_SKIPPED, "%s", reason);
  }
  sweep_add_record(run->sweep, json_pack("{ss ss}", "kind", "skipped", "reason", reason));
  return 0;
}

void probe_progress(const struct run *run, const char *what, size_t done, size_t total) {
  if (run->options->plugin || !isatty(STDERR_FILENO))
    return;
  fputs("\r\033[K", stderr);
  if (done < total)
    fprintf(stderr, "%s %zu/%zu", what, done + 1, total);
}

enum exit_status sweep_exit_status(const struct sweep *sweep, bool is_health_run) {
  for (size_t i = 0; i < sweep->fault_count; i++)
    if (!sweep->faults[i].is_warning)
      return EXIT_FAULT;
  bool has_proof = false, has_doubt = false;
  for (size_t i = 0; i < sweep->link_count; i++) {
    const struct link *link = &sweep->links[i];
    if (!link->tried || link->reading.outcome == LINK_SKIPPED)
      continue;
    has_proof = true;
    has_doubt |= link->history.inconclusive || verdict_last_saw_bad(&link->history.verdict);
  }
  for (size_t i = 0; i < sweep->check_count; i++) {
    const struct check *check = &sweep->checks[i];
    if (check->is_warning)
      continue;
    bool is_read = check->seen != LINK_UNKNOWN;
    has_proof |= is_read && (is_health_run || !sweep->link_count);
    has_doubt |= verdict_is_in_doubt(&check->verdict) ||
                 (!is_read && !sweep->link_count && !*check->accepted);
  }
  return has_proof && !has_doubt ? EXIT_HEALTHY : EXIT_COULD_NOT_TELL;
}
