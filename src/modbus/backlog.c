/* Wherever this loses detail, more replies fit an old request. That can only add doubt. */
#include "backlog.h"

#include <string.h>

static struct mb_run run_of(struct mb_shape shape) {
  uint64_t sizes = UINT64_MAX;
  if (shape.size != MB_ANY_SIZE)
    sizes = UINT64_C(1) << (shape.size % 63);
  uint64_t functions = shape.function < 64 ? UINT64_C(1) << shape.function : 0;
  return (struct mb_run){.functions = functions, .sizes = sizes, .count = 1};
}

static bool fits(const struct mb_run *run, struct mb_shape reply) {
  struct mb_run wanted = run_of(reply);
  return (run->functions & wanted.functions) && (run->sizes & wanted.sizes);
}

static struct mb_span common_span(struct mb_span one, struct mb_span other) {
  return mb_span_compare(&one, &other) == 0 ? one : MB_NO_SPAN;
}

static void drop_runs(struct mb_backlog *backlog, int first, int count) {
  struct mb_run *runs = backlog->runs + first;
  backlog->run_count -= count;
  memmove(runs, runs + count, (backlog->run_count - first) * sizeof *runs);
}

static bool holds_only_reads(const struct mb_run *run) {
  return run->functions >> (MB_INPUT_REGISTERS + 1) == 0;
}

/* Reads pile up in an outage. They are merged first, so that the reply to any other function can
 * settle them all at once. */
static int find_runs_to_merge(const struct mb_backlog *backlog) {
  for (int i = 0; i + 1 < backlog->run_count; i++)
    if (holds_only_reads(&backlog->runs[i]) && holds_only_reads(&backlog->runs[i + 1]))
      return i;
  return 0;
}

static void merge_two_runs(struct mb_backlog *backlog) {
  int first = find_runs_to_merge(backlog);
  struct mb_run *runs = backlog->runs + first;
  runs[1].functions |= runs[0].functions;
  runs[1].sizes |= runs[0].sizes;
  runs[1].span = common_span(runs[0].span, runs[1].span);
  runs[1].count += runs[0].count;
  drop_runs(backlog, first, 1);
}

void mb_backlog_add(struct mb_backlog *backlog, struct mb_shape shape, struct mb_span span,
                    double now_seconds) {
  struct mb_run run = run_of(shape);
  run.span = span;
  run.sent_seconds = now_seconds;
  if (backlog->run_count) {
    struct mb_run *newest = &backlog->runs[backlog->run_count - 1];
    if (newest->functions == run.functions && newest->sizes == run.sizes &&
        mb_span_compare(&newest->span, &span) == 0) {
      newest->count++;
      newest->sent_seconds = now_seconds;
      return;
    }
  }
  if (backlog->run_count == MB_BACKLOG_RUNS)
    merge_two_runs(backlog);
  backlog->runs[backlog->run_count++] = run;
}

struct mb_owed mb_backlog_owed(const struct mb_backlog *backlog, struct mb_shape reply) {
  struct mb_owed owed = {0};
  for (const struct mb_run *run = backlog->runs; run < backlog->runs + backlog->run_count; run++) {
    if (!fits(run, reply))
      continue;
    owed.span = owed.count ? common_span(owed.span, run->span) : run->span;
    owed.newest_span = run->span;
    owed.sent_seconds = run->sent_seconds;
    owed.count += run->count;
  }
  return owed;
}

static int find_oldest_fit(const struct mb_backlog *backlog, struct mb_shape reply) {
  for (int i = 0; i < backlog->run_count; i++)
    if (fits(&backlog->runs[i], reply))
      return i;
  return -1;
}

bool mb_backlog_settle(struct mb_backlog *backlog, struct mb_shape reply) {
  int oldest = find_oldest_fit(backlog, reply);
  if (oldest < 0)
    return false;
  drop_runs(backlog, 0, oldest);
  if (--backlog->runs[0].count == 0)
    drop_runs(backlog, 0, 1);
  return true;
}

bool mb_backlog_is_empty(const struct mb_backlog *backlog) {
  return backlog->run_count == 0;
}
