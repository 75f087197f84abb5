#include "report/reasoning.h"

#include "report/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_MEDIA 16

#define BEST_SHOWN_RATIO 1.5
/* A two-way rate must be this much lower than a one-way rate to say more of a link. */
#define TWO_WAY_PERCENT 3

static bool is_out_of_use(const struct link *link) {
  enum link_state state = link->history.verdict.state;
  return state == LINK_DOWN || state == LINK_CORRUPT;
}

static int percent_of_expected(const struct link *link) {
  double ratio = link_ratio(link) ? fmin(link_ratio(link), BEST_SHOWN_RATIO) : BEST_SHOWN_RATIO;
  return (int)lround(100 * ratio) + (link->two_way ? TWO_WAY_PERCENT : 0);
}

/* The worst first: those out of use, those that are low, and then rates before latencies. */
static int compare_standing(const void *a, const void *b) {
  const struct link *left = *(const struct link *const *)a;
  const struct link *right = *(const struct link *const *)b;
  bool left_is_low = verdict_is_in_doubt(&left->history.verdict);
  if (is_out_of_use(left) != is_out_of_use(right))
    return is_out_of_use(left) ? -1 : 1;
  if (left_is_low != verdict_is_in_doubt(&right->history.verdict))
    return left_is_low ? -1 : 1;
  if (left->is_latency != right->is_latency)
    return left->is_latency ? 1 : -1;
  if (percent_of_expected(left) != percent_of_expected(right))
    return percent_of_expected(left) - percent_of_expected(right);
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

static void describe_observations(const struct sweep *sweep, const char *part, json_t *reasons) {
  FOR_EACH_OBSERVATION (each, sweep) {
    const struct memory *memory = &each->memory;
    if (strcmp(each->part, part) != 0)
      continue;
    if (verdict_is_in_doubt(&memory->fault) || verdict_is_in_doubt(&memory->warning) ||
        *each->accounted_by)
      json_array_append_new(reasons, json_sprintf("Its status says: %s.", each->message));
    else if (*memory->accepted)
      json_array_append_new(reasons, json_sprintf("Accepted as normal: %s.", memory->accepted));
  }
}

static const char *conclusion(const struct fault *fault, bool has_low_links) {
  if (fault->is_warning)
    return "That is odd, but proves no fault. `linkprobe baseline accept` takes it as normal.";
  if (part_is_tie(fault->blame))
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
  describe_observations(sweep, part, reasons);
  const struct fault *fault = sweep_find_fault(sweep, part);
  if (fault)
    json_array_append_new(reasons, json_string(conclusion(fault, has_low_links)));
  return reasons;
}
