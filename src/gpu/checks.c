#include "checks.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

PRINTF_LIKE(5, 0)
static struct check *add(struct gpu_checks *checks, const char *part, const char *name,
                         enum link_state seen, const char *format, va_list arguments) {
  char message[STATUS_SIZE];
  vsnprintf(message, sizeof message, format, arguments);
  struct check *check = sweep_add_check(checks->sweep, part, name, seen, message, checks->error);
  checks->has_failed |= !check;
  return check ? check : &checks->spare;
}

struct check *gpu_check_part(struct gpu_checks *checks, const char *part, const char *name,
                             enum link_state seen, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  struct check *check = add(checks, part, name, seen, format, arguments);
  va_end(arguments);
  return check;
}

struct check *gpu_check_gpu(struct gpu_checks *checks, const struct gpu *gpu, const char *name,
                            enum link_state seen, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  struct check *check = add(checks, gpu->name, name, seen, format, arguments);
  va_end(arguments);
  TEXT_COPY(check->hardware, gpu->status.uuid);
  return check;
}

static uint64_t digest_of(const struct gpu *gpu) {
  return text_digest(0, gpu->status.uuid, strlen(gpu->status.uuid));
}

struct check *gpu_check_pair(struct gpu_checks *checks, int a, int b, const char *name,
                             enum link_state seen, const char *format, ...) {
  const struct gpu *first = &checks->machine->gpus[a], *second = &checks->machine->gpus[b];
  va_list arguments;
  va_start(arguments, format);
  struct check *check =
      add(checks, part_pair_name(first->name, second->name).text, name, seen, format, arguments);
  va_end(arguments);
  /* The same in either order, and for no other pair. */
  uint64_t digests[] = {digest_of(first), digest_of(second)};
  bool swaps = digests[0] > digests[1];
  if (*first->status.uuid && *second->status.uuid)
    TEXT_APPEND(check->hardware, "", "%016" PRIx64 "%016" PRIx64, digests[swaps], digests[!swaps]);
  return check;
}

void gpu_check_as_warning(struct check *check, const char *signature) {
  check->is_warning = true;
  TEXT_COPY(check->signature, signature);
}

enum link_state gpu_check_state(bool is_known, bool is_wrong) {
  if (!is_known)
    return LINK_UNKNOWN;
  return is_wrong ? LINK_DEGRADED : LINK_OK;
}

/* Tells the page which kind of link the checks from `first` on are about. */
static void set_medium(struct sweep *sweep, size_t first, const char *medium) {
  for (size_t i = first; i < sweep->check_count; i++)
    TEXT_COPY(sweep->checks[i].medium, medium);
}

int gpu_checks_add(const struct gpu_machine *machine, const struct gpu_plan *plan, struct run *run,
                   struct error *error) {
  struct gpu_checks checks = {
      .machine = machine, .plan = plan, .run = run, .sweep = run->sweep, .error = error};
  gpu_check_presence(&checks);
  gpu_check_host_links(&checks);
  size_t first_of_nvlink = run->sweep->check_count;
  gpu_check_nvlinks(&checks);
  gpu_check_fabric(&checks);
  set_medium(run->sweep, first_of_nvlink, "nvlink");
  gpu_check_xids(&checks);
  gpu_check_counters(&checks);
  gpu_check_rates(&checks);
  if (run->options->rules.strict)
    gpu_check_strictly(&checks);
  return checks.has_failed ? -1 : 0;
}
