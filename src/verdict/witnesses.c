#include "verdict/witnesses.h"

#include <math.h>
#include <stdlib.h>

#define ENOUGH_WITNESSES 3
#define ALIKE_SHARE 0.95

/* What a device sends, or what it receives. */
struct side {
  double best_bytes_per_second;
  int witness_count;
};

struct witnesses {
  const struct sweep *sweep;
  struct {
    struct side sending, receiving;
  } parts[];
};

/* The devices at its ends, if it is a measured one-way rate between two. */
static bool find_ends(const struct sweep *sweep, const struct link *link, long *from, long *to) {
  *from = link_device(sweep, link, WAY_OUT);
  *to = link_device(sweep, link, WAY_IN);
  return *from >= 0 && *to >= 0 && *from != *to && !link->is_latency && link_was_measured(link);
}

static void take_reading(struct side *side, const struct reading *reading, bool is_retest) {
  side->best_bytes_per_second = fmax(side->best_bytes_per_second, reading->value);
  side->witness_count += is_retest && !reading->doubt;
}

static void take_link(struct witnesses *self, const struct link *link, bool is_retest) {
  long from, to;
  if (!find_ends(self->sweep, link, &from, &to))
    return;
  /* A link across leaves convicts no host. */
  bool bears_witness = is_retest && !link->crosses_trunk;
  take_reading(&self->parts[from].sending, &link->reading, bears_witness);
  take_reading(&self->parts[to].receiving, &link->reading, bears_witness);
}

struct witnesses *witnesses_new(const struct sweep *sweep) {
  struct witnesses *self = calloc(1, sizeof *self + sweep->part_count * sizeof *self->parts);
  if (!self)
    return NULL;
  self->sweep = sweep;
  for (size_t i = 0; i < sweep->link_count; i++)
    take_link(self, &sweep->links[i], false);
  return self;
}

void witnesses_add(struct witnesses *self, const struct link *link) {
  take_link(self, link, true);
}

static bool accounts_for(const struct side *side, double value) {
  return side->witness_count >= ENOUGH_WITNESSES &&
         value >= ALIKE_SHARE * side->best_bytes_per_second;
}

bool witnesses_account_for(const struct witnesses *self, const struct link *link) {
  long from, to;
  if (!find_ends(self->sweep, link, &from, &to))
    return false;
  return accounts_for(&self->parts[from].sending, link->reading.value) ||
         accounts_for(&self->parts[to].receiving, link->reading.value);
}
