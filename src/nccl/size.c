/* Sizes messages by time. */
#include "group.h"

#include <math.h>

/* For one collective, by the GPU's clock. */
#define TARGET_SECONDS 0.015
/* For two with their verification, by the host's clock. It binds only where the GPUs or CPUs are
 * so crowded that a larger size could be taken for a hang. */
#define LONGEST_TIMING_SECONDS 0.5
/* How far a rough estimate is trusted. */
#define LARGEST_STEP 16
/* An estimate is rough until a step has made a collective take this many times as long. */
#define LITTLE_LATENCY_FACTOR 4
/* A size that was chosen while the links were this many times slower is chosen afresh. */
#define OUTGROWN_FACTOR 4

/* NULL if no group has a value. */
static const struct nccl_reading *quickest_reading(const struct nccl_group *groups, int count) {
  const struct nccl_reading *quickest = NULL;
  for (const struct nccl_group *group = groups; group < groups + count; group++) {
    const struct nccl_reading *reading = &group->reading;
    if (group->is_joined && reading->outcome == LINK_OK &&
        (!quickest || reading->seconds < quickest->seconds))
      quickest = reading;
  }
  return quickest;
}

/* Part of a smaller message's time is latency, so this is never too short. */
static double estimate_seconds(const struct nccl_reading *reading, int64_t bytes) {
  return reading->seconds * (double)bytes / (double)reading->bytes;
}

static bool fits(const struct nccl_reading *reading, int64_t bytes) {
  double growth = (double)bytes / (double)reading->bytes;
  /* The first timing's time is mostly that of loading kernels. */
  bool is_too_long = reading->bytes > NCCL_PROBE_BYTES &&
                     reading->timing_seconds * growth > LONGEST_TIMING_SECONDS;
  return bytes <= NCCL_USUAL_BUFFER_BYTES && estimate_seconds(reading, bytes) < TARGET_SECONDS &&
         !is_too_long;
}

/* A size at which NCCL takes another algorithm is slow at first, so a slow timing is repeated. */
static void try_size(struct nccl_crew *crew, struct nccl_group *groups, int count,
                     enum nccl_collective collective, int64_t bytes) {
  nccl_groups_try(crew, groups, count, collective, bytes);
  const struct nccl_reading *reading = quickest_reading(groups, count);
  if (reading &&
      reading->timing_seconds - 2 * reading->seconds > LONGEST_TIMING_SECONDS / LARGEST_STEP)
    nccl_groups_try(crew, groups, count, collective, bytes);
}

static int64_t find_size(struct nccl_crew *crew, struct nccl_group *groups, int count,
                         enum nccl_collective collective) {
  int64_t bytes = NCCL_PROBE_BYTES;
  double smaller_seconds = INFINITY;
  for (const struct nccl_reading *reading; (reading = quickest_reading(groups, count));) {
    bool is_rough = reading->seconds < LITTLE_LATENCY_FACTOR * smaller_seconds;
    int64_t farthest = is_rough ? LARGEST_STEP * bytes : INT64_MAX;
    while (bytes < farthest && fits(reading, 2 * bytes))
      bytes *= 2;
    if (bytes < farthest)
      break;
    smaller_seconds = reading->seconds;
    try_size(crew, groups, count, collective, bytes);
  }
  return bytes;
}

/* The size that was chosen for a test, and for what groups. */
struct choice {
  int64_t bytes;
  int rank_count, transports;
  double probe_seconds;
};
static const struct message_field choice_fields[] = {
    {"bytes", &int64_field, MEMBER_OF(struct choice, bytes)},
    {"ranks", &int_field, MEMBER_OF(struct choice, rank_count)},
    {"transports", &int_field, MEMBER_OF(struct choice, transports)},
    {"probe_seconds", &number_field, MEMBER_OF(struct choice, probe_seconds)},
    {0},
};
static const struct fact_type choice_type = {"nccl_size", sizeof(struct choice), choice_fields};

static bool still_fits(const struct choice *earlier, const struct choice *now) {
  if (earlier->rank_count != now->rank_count || earlier->transports != now->transports)
    return false;
  if (earlier->bytes < NCCL_PROBE_BYTES || earlier->bytes > NCCL_USUAL_BUFFER_BYTES)
    return false;
  return OUTGROWN_FACTOR * now->probe_seconds >= earlier->probe_seconds;
}

int64_t nccl_groups_choose_size(struct nccl_crew *crew, struct nccl_group *groups, int count,
                                enum nccl_collective collective, const char *test) {
  if (crew->request->size_bytes)
    return crew->request->size_bytes;
  const struct nccl_reading *quickest = quickest_reading(groups, count);
  if (!quickest)
    return NCCL_PROBE_BYTES;
  struct facts *facts = &crew->run->sweep->facts;
  struct choice earlier, now = {0, groups->count, quickest->transports, quickest->seconds};
  if (facts_get(facts, &choice_type, test, &earlier) && still_fits(&earlier, &now))
    return earlier.bytes;
  now.bytes = find_size(crew, groups, count, collective);
  if (quickest_reading(groups, count))
    facts_put(facts, &choice_type, test, &now);
  return now.bytes;
}
