/* Some devices blank a register of a merged reply, or stop early and fill the rest with zeros. A
 * single read that agrees proves only that moment. So a merged zero is believed only where the same
 * request has given that value as other than zero; any other zero is read alone at every poll. */
#include "unit_state.h"

static bool counts_as_zero(const struct item *item, struct mb_words words) {
  return mb_words_lack(words, item->key_words);
}

static void store_item(struct mb_unit *unit, size_t index, struct mb_span request,
                       const struct mb_reply *reply) {
  struct item *item = &unit->items[index];
  item->words = mb_unit_extract(unit->spans[index], request, reply->data);
  item->settled = true;
  *item->refusal = '\0';
  item->refusals = 0;
}

static void prove(const struct mb_unit *unit, struct item *item, struct mb_span request) {
  item->proven_in = request;
  item->proven_until_seconds = unit->now_seconds + MB_RELEARN_SECONDS;
}

static bool is_proven(const struct mb_unit *unit, const struct item *item, struct mb_span request) {
  return !unit->status.gave_false_zero && unit->now_seconds < item->proven_until_seconds &&
         mb_span_compare(&item->proven_in, &request) == 0;
}

void mb_unit_store(struct mb_unit *unit, struct range range, const struct mb_reply *reply) {
  struct mb_span request = cover(unit, range);
  bool data_follows = false;
  for (size_t i = range.end; i-- > range.first;) {
    struct item *item = &unit->items[i];
    store_item(unit, i, request, reply);
    if (unit->options.trust_zeros || unit->spans[i].count == request.count)
      continue;
    if (counts_as_zero(item, item->words)) {
      /* A reply that has begun to end in zeros may have been cut short this once. */
      item->settled = is_proven(unit, item, request) && (data_follows || item->zero_confirmed);
    } else {
      prove(unit, item, request);
      item->zero_confirmed = false;
      data_follows = true;
    }
  }
}

/* The value may just have changed between the two reads; a second merged zero rules that out. */
static bool repeats_zero(struct mb_unit *unit, struct range range, size_t index) {
  struct mb_reply reply;
  struct mb_words words = {0};
  if (mb_unit_ask(unit, range, &reply) == 0)
    words = mb_unit_extract(unit->spans[index], cover(unit, range), reply.data);
  return counts_as_zero(&unit->items[index], words);
}

/* A value that is refused alone is absent, and its zero is padding; unless the device also refuses
 * a value that it plainly has. Then it serves only whole blocks, which are all the truth. */
static bool serves_only_blocks(struct mb_unit *unit, struct range range, size_t index) {
  if (!mb_words_are_zero(unit->items[index].words))
    return true;
  size_t later = index + 1;
  while (later < range.end && mb_words_are_zero(unit->items[later].words))
    later++;
  if (later == range.end)
    return false;
  struct error cause = unit->error;
  struct mb_reply reply;
  bool refused = mb_unit_ask(unit, alone(later), &reply) < 0 && reply.fault == MB_REFUSED;
  unit->error = cause;
  return refused;
}

enum mb_zero_check mb_unit_check_zero(struct mb_unit *unit, struct range range, size_t index,
                                      enum mb_fault *fault) {
  struct item *item = &unit->items[index];
  struct mb_reply reply;
  if (mb_unit_ask(unit, alone(index), &reply) < 0) {
    *fault = reply.fault;
    if (reply.fault != MB_REFUSED || !serves_only_blocks(unit, range, index))
      return MB_ZERO_UNREAD;
    prove(unit, item, cover(unit, range));
    item->settled = true;
    return MB_ZERO_SETTLED;
  }
  store_item(unit, index, unit->spans[index], &reply);
  item->zero_confirmed = counts_as_zero(item, item->words);
  if (!item->zero_confirmed && repeats_zero(unit, range, index))
    return MB_ZERO_FALSE;
  return MB_ZERO_SETTLED;
}
