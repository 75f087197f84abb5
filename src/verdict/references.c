#include "references.h"

#include "base/fields.h"
#include "verdict/baseline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT_MARGIN 0.25
/* Wide enough for the jitter of small transfers, and short of a doubling. */
#define LATENCY_MARGIN 0.45
/* A bad link must come this far inside its margin, so that one on the edge does not flap. */
#define CLEARING_SHARE_OF_MARGIN 0.8

struct sibling {
  const struct link *link;
  double vote;
};

double references_least_margin(const struct link *link, const struct rules *rules) {
  double margin = fmax(rules->drop_percent / 100, link->noise);
  return link->is_latency ? fmax(margin, LATENCY_MARGIN) : margin;
}

static int compare_kinds(const struct link *a, const struct link *b) {
  int order = strcmp(link_method(a), link_method(b));
  if (!order)
    order = strcmp(a->class, b->class);
  return order ? order : a->is_latency - b->is_latency;
}

/* Siblings together, the best first. */
static int compare_siblings(const void *left, const void *right) {
  const struct sibling *a = left, *b = right;
  int order = compare_kinds(a->link, b->link);
  double share = link_share(a->link, a->vote, b->vote);
  return order ? order : (share < 1) - (share > 1);
}

/* The median of those that are near the best tenth. */
static double level_of(const struct sibling *sorted, size_t count, double margin) {
  size_t top = count <= 4 ? 0 : count < 30 ? 1 : count / 10 - 1;
  size_t near = top + 1;
  while (near < count &&
         link_share(sorted->link, sorted[near].vote, sorted[top].vote) >= 1 - margin)
    near++;
  return sorted[(near - 1) / 2].vote;
}

static double mean_baseline(const struct sibling *siblings, size_t count) {
  double sum = 0;
  int known = 0;
  for (size_t i = 0; i < count; i++) {
    sum += siblings[i].link->history.baseline;
    known += siblings[i].link->history.baseline > 0;
  }
  return known ? sum / known : 0;
}

/* For each part that was accepted, the share of their siblings that its links reach. */
static json_t *find_accepted_parts(const struct sweep *sweep) {
  json_t *shares = json_object();
  for (size_t i = 0; i < sweep->link_count; i++) {
    const struct link *link = &sweep->links[i];
    const struct history *history = &link->history;
    if (link_was_measured(link) && history->accepted && history->siblings && history->baseline &&
        !link->is_latency)
      json_object_set_new(shares, history->blamed,
                          json_real(history->baseline / history->siblings));
  }
  return shares;
}

static double accepted_share(const struct sweep *sweep, const struct link *link,
                             const json_t *shares) {
  double least = 1;
  for (size_t i = 0; json_object_size(shares) && i < link->passage_count; i++) {
    double share = field_number(shares, sweep->parts[link_passages(sweep, link)[i].part].name);
    if (share)
      least = fmin(least, share);
  }
  return least;
}

struct reference {
  const char *name;
  double value;
  double margin;
  bool is_missed;
};

static struct reference hold_against(const struct link *link, const char *name, double value,
                                     double margin) {
  bool is_missed = value && link_share(link, link->reading.value, value) < 1 - margin;
  return (struct reference){name, value, margin, is_missed};
}

/* Of two references that are both missed or both met, the higher one. */
static struct reference more_telling(const struct link *link, struct reference a,
                                     struct reference b) {
  if (a.is_missed != b.is_missed)
    return a.is_missed ? a : b;
  return link_better(link, a.value, b.value) == a.value ? a : b;
}

static struct assessment assess(const struct link *link, double siblings, double usual,
                                double share, const struct rules *rules) {
  const struct history *history = &link->history;
  double strictness = verdict_is_bad(&history->verdict) ? CLEARING_SHARE_OF_MARGIN : 1;
  double least_margin = references_least_margin(link, rules);
  double margin = strictness * fmax(least_margin, baseline_learned_margin(link));
  struct reference own = hold_against(link, "baseline", usual,
                                      fmax(margin, baseline_early_margin(link, least_margin)));
  double peer_margin = fmax(margin, strictness * link->sibling_margin);
  struct reference peers = hold_against(link, "siblings", siblings * share, peer_margin);
  double stated = expect_find(&rules->expect, link);
  double stated_margin =
      rules->gives_drop_percent ? margin : fmax(margin, strictness * EXPECT_MARGIN);
  struct reference design = hold_against(link, "Expect", stated * share, stated_margin);
  if (!stated && link->typical && link->least)
    design = hold_against(link, "design", link->typical * share,
                          1 - link_share(link, link->least, link->typical));

  struct reference chosen = own;
  if (!history->accepted && (peers.is_missed || !link->loose_siblings))
    chosen = more_telling(link, peers, own);
  if (!history->accepted && !chosen.is_missed && (design.is_missed || stated || !chosen.value))
    chosen = design;
  return (struct assessment){.siblings = siblings,
                             .below_baseline = own.is_missed,
                             .below_siblings = peers.is_missed,
                             .below_design = design.is_missed,
                             .is_low = chosen.is_missed,
                             .expected = chosen.value,
                             .expected_from = chosen.name,
                             .margin = (chosen.is_missed ? chosen.margin : margin) / strictness};
}

static void assess_siblings(const struct sweep *sweep, const struct sibling *sorted, size_t count,
                            const json_t *shares, const struct rules *rules,
                            struct assessment *assessments) {
  double level =
      count > 1 ? level_of(sorted, count, references_least_margin(sorted->link, rules)) : 0;
  double borrowed = mean_baseline(sorted, count);
  for (size_t i = 0; i < count; i++) {
    const struct link *link = sorted[i].link;
    const struct history *history = &link->history;
    /* What made a link suspect still holds while its siblings are busy or left out. */
    double siblings =
        link_better(link, level, verdict_is_in_doubt(&history->verdict) ? history->siblings : 0);
    /* A link that keeps no history borrows its siblings', and what was accepted of its parts. */
    bool borrows = link->transient && !history->baseline && !link->is_latency;
    double share = borrows ? accepted_share(sweep, link, shares) : 1;
    double usual = borrows ? borrowed * share : history->baseline;
    assessments[link - sweep->links] = assess(link, siblings, usual, share, rules);
  }
}

struct assessment *references_assess(const struct sweep *sweep, const struct rules *rules,
                                     struct error *error) {
  struct assessment *assessments = calloc(sweep->link_count + 1, sizeof *assessments);
  struct sibling *sorted = calloc(sweep->link_count + 1, sizeof *sorted);
  if (!assessments || !sorted) {
    error_format(error, "out of memory");
    free(assessments);
    free(sorted);
    return NULL;
  }
  size_t count = 0;
  for (size_t i = 0; i < sweep->link_count; i++) {
    const struct link *link = &sweep->links[i];
    double value = link->reading.value, usual = link->history.baseline;
    /* A sibling's lucky hour sets no standard. */
    bool is_lucky = usual && link_share(link, value, usual) > 1;
    if (link_was_measured(link))
      sorted[count++] = (struct sibling){link, is_lucky ? usual : value};
  }
  qsort(sorted, count, sizeof *sorted, compare_siblings);
  json_t *shares = find_accepted_parts(sweep);
  for (size_t first = 0, end = 0; first < count; first = end) {
    while (end < count && compare_kinds(sorted[first].link, sorted[end].link) == 0)
      end++;
    assess_siblings(sweep, sorted + first, end - first, shares, rules, assessments);
  }
  json_decref(shares);
  free(sorted);
  return assessments;
}
