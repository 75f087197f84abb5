#include "model/summary.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "model/sweep.h"

#include <math.h>
#include <string.h>

struct builder {
  struct sweep *sweep;
  /* Each device's rows form a list. These hold a row's index plus 1, or 0 at the list's end. */
  size_t *first_row; /* for each part, and last for ENDPOINT_ALL */
  size_t *next_row;  /* for each row */
};

struct summary_row *summary_add_row(struct summary *summary, struct error *error) {
  struct summary_row *rows = NULL;
  if (summary->row_count < SWEEP_MAX_LINKS)
    rows = array_with_room(summary->rows, summary->row_count, sizeof *rows);
  if (!rows) {
    error_format(error, "out of memory");
    return NULL;
  }
  summary->rows = rows;
  rows[summary->row_count] = (struct summary_row){0};
  return &rows[summary->row_count++];
}

static double worse(double a, double b, bool is_latency) {
  if (is_latency || !a || !b)
    return fmax(a, b);
  return fmin(a, b);
}

void summary_take_worst(struct summary_row *total, const struct summary_row *row) {
  total->ratio = worse(total->ratio, row->ratio, false);
  total->value = worse(total->value, row->value, row->is_latency);
  total->expected = worse(total->expected, row->expected, row->is_latency);
}

static bool is_firm(const struct link *link) {
  return link->reading.outcome == LINK_OK && !link->reading.doubt;
}

static struct summary_row *find_row(struct builder *self, size_t part, const struct link *link,
                                    struct error *error) {
  struct summary *summary = &self->sweep->summary;
  for (size_t i = self->first_row[part]; i; i = self->next_row[i - 1]) {
    struct summary_row *row = &summary->rows[i - 1];
    if (row->is_latency == link->is_latency && strcmp(row->method, link_method(link)) == 0 &&
        strcmp(row->medium, link->medium) == 0)
      return row;
  }
  size_t *next_row = array_with_room(self->next_row, summary->row_count, sizeof *next_row);
  if (!next_row) {
    error_format(error, "out of memory");
    return NULL;
  }
  self->next_row = next_row;
  struct summary_row *row = summary_add_row(summary, error);
  if (!row)
    return NULL;
  next_row[summary->row_count - 1] = self->first_row[part];
  self->first_row[part] = summary->row_count;
  bool is_device = part < self->sweep->part_count;
  TEXT_COPY(row->device, is_device ? self->sweep->parts[part].name : ENDPOINT_ALL);
  TEXT_COPY(row->medium, link->medium);
  TEXT_COPY(row->method, link_method(link));
  row->is_latency = link->is_latency;
  return row;
}

static int count_for(struct builder *self, size_t part, const struct link *link, bool has_a_say,
                     struct error *error) {
  struct summary_row *row = find_row(self, part, link, error);
  if (!row)
    return -1;
  const struct reading *reading = &link->reading;
  struct summary_row own = {.is_latency = link->is_latency, .expected = link->history.expected};
  if (has_a_say && is_firm(link)) {
    own.ratio = link_ratio(link);
    own.value = reading->value;
  }
  summary_take_worst(row, &own);
  /* To find a link down is to measure it. */
  double measured =
      link_is_broken(link) ? reading->wall_seconds : link->history.measured_wall_seconds;
  row->measured_wall_seconds = fmax(row->measured_wall_seconds, measured);
  if (reading->outcome == LINK_SKIPPED && !*row->reason)
    TEXT_COPY(row->reason, reading->reason);
  return 0;
}

/* Without this, each slow host would make all its partners look slow. */
static bool far_end_is_blamed(const struct sweep *sweep, const struct link *link,
                              const struct passage *device) {
  for (size_t i = 0; *link->history.blamed && i < link->passage_count; i++) {
    const struct passage *passage = &link_passages(sweep, link)[i];
    const struct part *part = &sweep->parts[passage->part];
    if (strcmp(part->name, link->history.blamed) != 0)
      continue;
    if (part->type == PART_DEVICE)
      return passage->part != device->part;
    if (part->type == PART_PORT || part->type == PART_RANK)
      return passage->way != device->way;
  }
  return false;
}

static int count_link(struct builder *self, const struct link *link, struct error *error) {
  struct sweep *sweep = self->sweep;
  sweep->summary.healthy_links += is_firm(link) && link->history.verdict.state == LINK_OK;
  sweep->summary.skipped_links += link->reading.outcome == LINK_SKIPPED;
  bool has_device = false;
  for (size_t i = 0; !link->meets_all && i < link->passage_count; i++) {
    const struct passage *passage = &link_passages(sweep, link)[i];
    if (sweep->parts[passage->part].type != PART_DEVICE)
      continue;
    has_device = true;
    /* Such a link only restates others, as a host's best of its pairs does. */
    if (passage->way == WAY_AFFECTED)
      continue;
    if (count_for(self, passage->part, link, !far_end_is_blamed(sweep, link, passage), error) < 0)
      return -1;
  }
  return has_device ? 0 : count_for(self, sweep->part_count, link, true, error);
}

static int count_links(struct sweep *sweep, struct error *error) {
  struct builder self = {sweep, calloc(sweep->part_count + 1, sizeof(size_t)),
                         calloc(1, sizeof(size_t))};
  int status = self.first_row && self.next_row ? 0 : error_no_memory(error);
  for (size_t i = 0; status == 0 && i < sweep->link_count; i++)
    if (!sweep->links[i].retired)
      status = count_link(&self, &sweep->links[i], error);
  free(self.first_row);
  free(self.next_row);
  return status;
}

static int compare_kinds(const struct summary_row *a, const struct summary_row *b) {
  int order = strcmp(a->device, b->device);
  return order ? order : strcmp(a->medium, b->medium);
}

static int compare_rows(const void *left, const void *right) {
  const struct summary_row *a = left, *b = right;
  int order = compare_kinds(a, b);
  if (!order)
    order = strcmp(a->method, b->method);
  return order ? order : a->is_latency - b->is_latency;
}

static void sort_rows(struct summary *summary) {
  if (summary->row_count)
    qsort(summary->rows, summary->row_count, sizeof *summary->rows, compare_rows);
}

static const struct summary_row *find_among(const struct summary_row *rows, size_t count,
                                            const struct summary_row *row) {
  return count ? bsearch(row, rows, count, sizeof *row, compare_rows) : NULL;
}

/* Why a sweep has no plan; NULL if it has one. */
static const char *reason_for_no_plan(const struct sweep *sweep) {
  for (size_t i = 0; i < sweep->link_count; i++)
    if (link_was_measured(&sweep->links[i]))
      return NULL;
  return sweep_skip_reason(sweep);
}

/* A sweep with no plan has not loaded all links. One that never had a plan gets a stand-in row,
 * so that its wait is counted. */
static int keep_unplanned(struct summary *summary, const struct summary *earlier,
                          const char *reason, struct error *error) {
  size_t planned = summary->row_count;
  for (size_t i = 0; i < earlier->row_count; i++) {
    bool is_stand_in = !*earlier->rows[i].method;
    if ((is_stand_in && planned) || find_among(summary->rows, planned, &earlier->rows[i]))
      continue;
    struct summary_row *row = summary_add_row(summary, error);
    if (!row)
      return -1;
    *row = earlier->rows[i];
    row->ratio = row->value = 0;
    TEXT_COPY(row->reason, reason);
  }
  if (!summary->row_count) {
    struct summary_row *row = summary_add_row(summary, error);
    if (!row)
      return -1;
    TEXT_COPY(row->device, ENDPOINT_ALL);
    TEXT_COPY(row->reason, reason);
  }
  sort_rows(summary);
  return 0;
}

int summary_make(struct sweep *sweep, const struct sweep *previous, struct error *error) {
  struct summary *summary = &sweep->summary;
  const struct summary *earlier = &previous->summary;
  if (count_links(sweep, error) < 0)
    return -1;
  sort_rows(summary);
  const char *reason = reason_for_no_plan(sweep);
  if (reason && keep_unplanned(summary, earlier, reason, error) < 0)
    return -1;
  for (size_t i = 0; i < summary->row_count; i++) {
    struct summary_row *row = &summary->rows[i];
    const struct summary_row *before = find_among(earlier->rows, earlier->row_count, row);
    bool was_waiting = before && !before->measured_wall_seconds;
    row->watched_wall_seconds = was_waiting ? before->watched_wall_seconds : sweep->wall_seconds;
    /* It may have been measured on a rail that this sweep has not loaded. */
    if (before && sweep->is_large && before->measured_wall_seconds <= clock_wall_seconds())
      row->measured_wall_seconds = fmax(row->measured_wall_seconds, before->measured_wall_seconds);
  }
  return 0;
}

bool summary_next_coverage(const struct summary *summary, size_t *row, struct coverage *coverage) {
  if (*row >= summary->row_count)
    return false;
  const struct summary_row *first = &summary->rows[*row];
  *coverage = (struct coverage){first->device, first->medium, .reason = ""};
  double watched = first->watched_wall_seconds;
  for (; *row < summary->row_count && compare_kinds(first, &summary->rows[*row]) == 0; ++*row) {
    const struct summary_row *next = &summary->rows[*row];
    coverage->measured_wall_seconds =
        fmax(coverage->measured_wall_seconds, next->measured_wall_seconds);
    watched = fmin(watched, next->watched_wall_seconds);
    if (!*coverage->reason)
      coverage->reason = next->reason;
  }
  coverage->waiting_wall_seconds =
      coverage->measured_wall_seconds ? coverage->measured_wall_seconds : watched;
  return true;
}
