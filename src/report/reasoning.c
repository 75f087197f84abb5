#include "report/reasoning.h"

#include "report/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_MEDIA 16

/* The lower, the worse. Among equals a one-way rate says most of a link, and latency least. */
static double standing(const struct link *link) {
  const struct history *history = &link->history;
  if (history->verdict.state == LINK_DOWN || history->verdict.state == LINK_CORRUPT)
    return 0;
  double ratio = link_ratio(link) ? fmin(link_ratio(link), 1.5) : 1.5;
  double percent = round(100 * ratio) + 3 * link->two_way + 200 * link->is_latency;
  return verdict_is_in_doubt(&history->verdict) ? percent : percent + 400;
}

static int compare_standing(const void *a, const void *b) {
  const struct link *left = *(const struct link *const *)a;
  const struct link *right = *(const struct link *const *)b;
  if (standing(left) != standing(right))
    return standing(left) < standing(right) ? -1 : 1;
  return (left > right) - (left < right);
}

const struct link **reasoning_links(const struct sweep *sweep, const char *part, size_t *count,
                                    struct error *error) {
  const struct link **links = calloc(sweep->link_count + 1, sizeof(const struct link *));
  if (!links) {
    error_format(error, "out of memory");
    return NULL;
  }
  *count = 0;
  for (size_t i = 0; i < sweep->link_count; i++)
    if (!sweep->links[i].retired && link_meets(sweep, &sweep->links[i], part))
      links[(*count)++] = &sweep->links[i];
  qsort(links, *count, sizeof(const struct link *), compare_standing);
  return links;
}

struct counts {
  size_t all, low;
};

/* One kind of link: the readings through the part, and the others. */
struct medium_tally {
  const char *medium;
  struct counts own, others;
  const char *other_blame; /* a different part that is blamed for one of its own readings */
};

static int tally_media(const struct sweep *sweep, const char *part,
                       struct medium_tally tallies[MAX_MEDIA]) {
  int count = 0;
  for (size_t i = 0; i < sweep->link_count; i++) {
    const struct link *link = &sweep->links[i];
    int at = 0;
    while (at < count && strcmp(tallies[at].medium, link->medium) != 0)
      at++;
    if (link->retired || link->history.verdict.state == LINK_UNKNOWN || at == MAX_MEDIA)
      continue;
    if (at == count)
      tallies[count++] = (struct medium_tally){.medium = link->medium};
    bool is_own = link_meets(sweep, link, part);
    bool is_low = verdict_is_bad(&link->history.verdict);
    struct counts *counts = is_own ? &tallies[at].own : &tallies[at].others;
    counts->all++;
    counts->low += is_low;
    if (is_own && is_low && *link->history.blamed && strcmp(link->history.blamed, part) != 0)
      tallies[at].other_blame = link->history.blamed;
  }
  return count;
}

static json_t *describe_medium(const struct medium_tally *tally, const char *part, bool has_all) {
  const char *medium = *tally->medium ? tally->medium : "links";
  if (!tally->own.low)
    return json_sprintf("%s: none of the %s through %s is low.", medium,
                        words_count(tally->own.all, "reading").text, part);
  if (!has_all)
    return json_sprintf("%s: low in %zu of the %s through %s, and in %zu elsewhere.", medium,
                        tally->own.low, words_count(tally->own.all, "reading").text, part,
                        tally->others.low);
  if (!tally->others.all)
    return json_sprintf("%s: low in %zu of the %s through %s, and there are no others.", medium,
                        tally->own.low, words_count(tally->own.all, "reading").text, part);
  return json_sprintf("%s: low in %zu of the %s through %s, and in %zu of the %zu others.", medium,
                      tally->own.low, words_count(tally->own.all, "reading").text, part,
                      tally->others.low, tally->others.all);
}

static void describe_checks(const struct sweep *sweep, const char *part, json_t *reasons) {
  for (size_t i = 0; i < sweep->check_count; i++) {
    const struct check *check = &sweep->checks[i];
    if (strcmp(check->part, part) != 0)
      continue;
    if (verdict_is_in_doubt(&check->verdict))
      json_array_append_new(reasons, json_sprintf("Its status says: %s.", check->message));
    else if (*check->accepted)
      json_array_append_new(reasons, json_sprintf("Accepted as normal: %s.", check->accepted));
  }
}

static const char *conclusion(const struct fault *fault, bool has_low_links) {
  if (fault->is_warning)
    return "That is odd, but proves no fault. `linkprobe baseline accept` takes it as normal.";
  if (strstr(fault->blame, PART_TIE))
    return "The low readings pass through each of these parts, so they cannot be told apart.";
  if (has_low_links)
    return "It is the narrowest part that accounts for those low readings.";
  return fault->by_status ? "That status is proof by itself, and needs no measurement."
                          : "The readings that convicted it have not been repeated since.";
}

json_t *reasoning_for(const struct sweep *sweep, const char *part) {
  json_t *reasons = json_array();
  struct medium_tally tallies[MAX_MEDIA];
  int count = tally_media(sweep, part, tallies);
  /* Of a large fabric's healthy links only the part's own have been read. */
  bool has_all = sweep->summary.healthy_links + sweep->summary.skipped_links <= sweep->link_count;
  bool has_low_links = false;
  for (const struct medium_tally *tally = tallies; tally < tallies + count; tally++) {
    if (tally->own.all)
      json_array_append_new(reasons, describe_medium(tally, part, has_all));
    if (tally->other_blame)
      json_array_append_new(
          reasons, json_sprintf("%s accounts for low readings among them.", tally->other_blame));
    has_low_links |= tally->own.low > 0;
  }
  describe_checks(sweep, part, reasons);
  const struct fault *fault = sweep_find_fault(sweep, part);
  if (fault)
    json_array_append_new(reasons, json_string(conclusion(fault, has_low_links)));
  return reasons;
}
