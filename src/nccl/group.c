#include "group.h"

#include "base/text.h"
#include "step.h"

#include <math.h>
#include <sys/random.h>

/* nccl-tests rounds each rank's share to this. */
#define SHARE_ALIGNMENT 16
#define DEFAULT_SAMPLES 5
#define LATENCY_BYTES 8
#define LATENCY_BURST 10
#define LATENCY_SAMPLES 3

static bool takes_part(const struct nccl_group *group) {
  return group->is_joined && !group->sits_out;
}

static void note_route(const struct nccl_group *group, const struct nccl_rank *rank) {
  const struct nccl_route *route = &rank->reply.route;
  struct nccl_host *host = rank->host;
  host->transports |= route->transports;
  for (int i = 0; i < group->count && route->shm_peers && !*host->bypassed_nvlink; i++)
    if ((uint64_t)route->shm_peers >> i % 64 & 1 && nccl_ranks_have_nvlink(rank, group->members[i]))
      snprintf(host->bypassed_nvlink, sizeof host->bypassed_nvlink, "%s and %s", rank->name,
               group->members[i]->name);
}

static void take_results(struct nccl_group *group, int64_t bytes) {
  struct nccl_reading reading = {.outcome = LINK_OK, .bytes = bytes, .timing_seconds = INFINITY};
  for (int i = 0; i < group->count; i++) {
    const struct nccl_rank *rank = group->members[i];
    note_route(group, rank);
    reading.seconds += rank->reply.result.seconds / group->count;
    reading.spread += rank->reply.result.spread / group->count;
    reading.timing_seconds = fmin(reading.timing_seconds, rank->reply.result.timing_seconds);
    reading.transports |= rank->reply.route.transports;
    if (rank->reply.result.is_wrong) {
      reading.outcome = LINK_CORRUPT;
      TEXT_COPY(reading.reason, "the collective gave a wrong result");
    }
  }
  if (group->reading.outcome != LINK_CORRUPT)
    group->reading = reading;
}

static int64_t whole_shares(int64_t bytes, enum nccl_collective collective, int rank_count) {
  int64_t unit = collective == NCCL_ALL_REDUCE ? (int64_t)sizeof(float)
                                               : (int64_t)SHARE_ALIGNMENT * rank_count;
  return bytes < unit ? unit : bytes - bytes % unit;
}

static double bus_factor(enum nccl_collective collective, int rank_count) {
  double passes = collective == NCCL_ALL_REDUCE ? 2 : 1;
  return passes * (rank_count - 1) / rank_count;
}

double nccl_bus_bytes_per_second(const struct nccl_reading *reading,
                                 enum nccl_collective collective, int rank_count) {
  return (double)reading->bytes / reading->seconds * bus_factor(collective, rank_count);
}

/* The groups have the same count of members. */
static void run_timing(const struct nccl_step *step, struct nccl_timing timing) {
  struct nccl_crew *crew = step->crew;
  int rank_count = step->groups->count;
  timing.bytes = whole_shares(timing.bytes, timing.collective, rank_count);
  getrandom(&timing.seed, sizeof timing.seed, 0);
  int collectives = nccl_timing_collectives(&timing);
  double slowest_probe_seconds = 0;
  FOR_EACH_GROUP(group, step) {
    if (!takes_part(group))
      continue;
    slowest_probe_seconds = fmax(slowest_probe_seconds, group->probe_seconds);
    for (int i = 0; i < rank_count; i++)
      nccl_step_ask(crew, group, i,
                    (struct nccl_order){.verb = NCCL_ORDER_MEASURE, .timing = timing});
  }
  /* A collective that is merely slow is not called hung. */
  double work_seconds =
      collectives * slowest_probe_seconds * fmax(1, (double)timing.bytes / NCCL_PROBE_BYTES);
  nccl_step_await_results(step,
                          crew->patience_seconds + crew->longest_start_seconds + work_seconds);
  crew->run->sweep->rounds++;
  FOR_EACH_GROUP(group, step) {
    if (!takes_part(group))
      continue;
    take_results(group, timing.bytes);
    crew->run->sweep->bytes +=
        (double)timing.bytes * collectives * rank_count * bus_factor(timing.collective, rank_count);
  }
}

static struct nccl_timing brief_timing(enum nccl_collective collective, int64_t bytes) {
  return (struct nccl_timing){.collective = collective, .bytes = bytes, .burst = 1, .samples = 1};
}

void nccl_groups_probe(struct nccl_crew *crew, struct nccl_group *groups, int count,
                       enum nccl_collective collective) {
  const struct nccl_step step = {crew, groups, count};
  FOR_EACH_GROUP(group, &step) {
    if (group->is_joined)
      group->reading.outcome = LINK_UNKNOWN;
  }
  run_timing(&step, brief_timing(collective, NCCL_PROBE_BYTES));
  FOR_EACH_GROUP(group, &step) {
    group->probe_seconds = group->reading.seconds;
  }
}

void nccl_groups_join(struct nccl_crew *crew, struct nccl_group *groups, int count) {
  const struct nccl_step step = {crew, groups, count};
  nccl_crew_leave_communicators(crew);
  FOR_EACH_GROUP(group, &step) {
    group->is_joined = true;
    group->reading = (struct nccl_reading){.outcome = LINK_UNKNOWN};
    for (int i = 0; i < group->count; i++)
      group->members[i]->group = group;
    nccl_step_ask(crew, group, 0, (struct nccl_order){.verb = NCCL_ORDER_NEW_ID});
  }
  nccl_step_await_joining(&step);
}

void nccl_groups_try(struct nccl_crew *crew, struct nccl_group *groups, int count,
                     enum nccl_collective collective, int64_t bytes) {
  run_timing(&(struct nccl_step){crew, groups, count}, brief_timing(collective, bytes));
}

void nccl_groups_measure(struct nccl_crew *crew, struct nccl_group *groups, int count,
                         enum nccl_collective collective, int64_t bytes) {
  struct nccl_timing timing = brief_timing(collective, bytes);
  int repetitions = crew->request->repetitions;
  timing.samples = repetitions ? (int)fmin(repetitions, NCCL_MAX_SAMPLES) : DEFAULT_SAMPLES;
  run_timing(&(struct nccl_step){crew, groups, count}, timing);
}

void nccl_groups_measure_latency(struct nccl_crew *crew, struct nccl_group *groups, int count) {
  run_timing(&(struct nccl_step){crew, groups, count},
             (struct nccl_timing){.collective = NCCL_ALL_REDUCE,
                                  .bytes = LATENCY_BYTES,
                                  .burst = LATENCY_BURST,
                                  .samples = LATENCY_SAMPLES});
}
