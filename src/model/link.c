#include "model/link.h"

#include "base/clock.h"
#include "base/text.h"

#include <stdarg.h>
#include <string.h>

const char *const link_state_names[] = {"ok",      "degraded", "down", "corrupt",
                                        "skipped", "unknown",  NULL};

const char *const doubt_names[] = {[DOUBT_NONE] = "none",
                                   [DOUBT_BESIDE_TRAFFIC] = "beside_traffic",
                                   [DOUBT_CUT_SHORT] = "cut_short",
                                   [DOUBT_NOT_RETESTED] = "not_retested",
                                   [DOUBT_KNOWN_FAULT] = "known_fault",
                                   [DOUBT_OTHER_PATH] = "other_path",
                                   NULL};

static bool has(const struct link *link, enum link_state outcome) {
  return link->tried && link->reading.outcome == outcome;
}

void link_measured(struct link *link, double value, enum doubt doubt) {
  if (has(link, LINK_CORRUPT))
    return;
  if (has(link, LINK_OK) && link_share(link, value, link->reading.value) < 1)
    value = link->reading.value;
  link->reading = (struct reading){
      .outcome = LINK_OK, .value = value, .wall_seconds = clock_wall_seconds(), .doubt = doubt};
  link->tried = true;
}

void link_unmeasured(struct link *link, enum link_state outcome, const char *reason, ...) {
  if (has(link, LINK_CORRUPT) || (outcome == LINK_SKIPPED && has(link, LINK_DOWN)))
    return;
  if (has(link, LINK_OK) && outcome != LINK_CORRUPT) {
    /* Whatever kept a retest from running may have lowered the first reading too. */
    if (outcome == LINK_SKIPPED && !link->reading.doubt)
      link->reading.doubt = DOUBT_NOT_RETESTED;
    return;
  }
  link->reading = (struct reading){.outcome = outcome, .wall_seconds = clock_wall_seconds()};
  link->tried = true;
  va_list args;
  va_start(args, reason);
  vsnprintf(link->reading.reason, sizeof link->reading.reason, reason, args);
  va_end(args);
  text_make_printable(link->reading.reason);
}

bool link_was_measured(const struct link *link) {
  return has(link, LINK_OK);
}

bool link_has_firm_value(const struct link *link) {
  return link_was_measured(link) && !link->reading.doubt;
}

bool link_is_broken(const struct link *link) {
  return link->reading.outcome == LINK_DOWN || link->reading.outcome == LINK_CORRUPT;
}

bool link_has_counted(const struct link *link) {
  return link->tried && link->reading.outcome != LINK_SKIPPED && !link->history.inconclusive;
}

enum link_state link_severity(const struct link *link) {
  const struct verdict *verdict = &link->history.verdict;
  enum link_state outcome = link->reading.outcome;
  if (!verdict_last_saw_bad(verdict))
    return LINK_OK;
  if (outcome == LINK_DOWN || outcome == LINK_CORRUPT)
    return outcome;
  return verdict_is_bad(verdict) ? verdict->state : LINK_DEGRADED;
}

bool link_only_warns(const struct link *link) {
  enum link_state state = link->history.verdict.state;
  return link->crosses_trunk && link_severity(link) <= LINK_DEGRADED && state != LINK_DOWN &&
         state != LINK_CORRUPT;
}

const char *link_method(const struct link *link) {
  return *link->method ? link->method : link->test;
}

double link_share(const struct link *link, double value, double reference) {
  return link->is_latency ? reference / value : value / reference;
}

double link_better(const struct link *link, double a, double b) {
  if (!a || !b)
    return a + b;
  return link_share(link, a, b) >= 1 ? a : b;
}

double link_ratio(const struct link *link) {
  const struct history *history = &link->history;
  return history->value && history->expected ? link_share(link, history->value, history->expected)
                                             : 0;
}

double link_steady_ratio(const struct link *link) {
  const struct history *history = &link->history;
  double siblings = link->loose_siblings || history->accepted ? 0 : history->siblings;
  double reference = link_better(link, history->baseline, siblings);
  return reference && history->value ? link_share(link, history->value, reference) : 1;
}

enum link_state link_shown_state(const struct link *link) {
  if (link->reading.outcome != LINK_OK)
    return link->reading.outcome;
  return verdict_is_bad(&link->history.verdict) ? LINK_DEGRADED : LINK_OK;
}

bool link_is_remarkable(const struct link *link) {
  return verdict_is_in_doubt(&link->history.verdict) || link->history.accepted;
}

bool link_touches(const struct link *link, const char *endpoint) {
  return strcmp(link->src, endpoint) == 0 || strcmp(link->dst, endpoint) == 0;
}

bool verdict_is_bad(const struct verdict *verdict) {
  return verdict->state != LINK_OK && verdict->state != LINK_UNKNOWN;
}

bool verdict_is_in_doubt(const struct verdict *verdict) {
  return verdict_is_bad(verdict) || verdict->streak > 0;
}

bool verdict_last_saw_bad(const struct verdict *verdict) {
  return verdict_is_bad(verdict) != (verdict->streak > 0);
}

void verdict_count(struct verdict *verdict, enum link_state state, int hits) {
  bool agrees = verdict_is_bad(verdict) == (state != LINK_OK);
  if (agrees || ++verdict->streak >= hits)
    *verdict = (struct verdict){.state = state};
}

struct quantity link_quantity(const struct link *link, double value) {
  double unit = link->is_latency ? (value < 1e-3 ? 1e-6 : 1e-3) : (value < 1e9 ? 1e6 : 1e9);
  const char *name =
      link->is_latency ? (value < 1e-3 ? "us" : "ms") : (value < 1e9 ? "MB/s" : "GB/s");
  struct quantity quantity;
  snprintf(quantity.text, sizeof quantity.text, "%.*f %s", value < 10 * unit ? 2 : 1, value / unit,
           name);
  return quantity;
}
