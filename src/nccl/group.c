#include "group.h"

#include "base/clock.h"
#include "base/text.h"

#include <math.h>
#include <sys/random.h>

/* nccl-tests rounds each rank's share to this. */
#define SHARE_ALIGNMENT 16
#define DEFAULT_SAMPLES 5
#define LATENCY_BYTES 8
#define LATENCY_BURST 10
#define LATENCY_SAMPLES 3
/* A start that takes this many times the longest one so far is taken to hang. */
#define SLOW_START 3

struct round {
  struct nccl_crew *crew;
  struct nccl_group *groups;
  int count;
};

#define FOR_EACH_GROUP(group, round)                                                               \
  for (struct nccl_group * (group) = (round)->groups; (group) < (round)->groups + (round)->count;  \
       (group)++)

static bool takes_part(const struct nccl_group *group) {
  return group->is_joined && !group->sits_out;
}

/* A host that has RDMA ports and finds none cannot talk to the others. That is its set-up. */
static const struct nccl_rank *find_rank_on_other_network(const struct nccl_group *group) {
  const struct nccl_rank *on_sockets = NULL;
  bool any_on_rdma = false;
  for (int i = 0; i < group->count; i++) {
    const struct nccl_rank *rank = group->members[i];
    any_on_rdma |= rank->network == NCCL_VIA_RDMA;
    if (rank->network == NCCL_VIA_SOCKET && *rank->host->hello.rdma_port)
      on_sockets = rank;
  }
  return any_on_rdma ? on_sockets : NULL;
}

static void disband(struct nccl_crew *crew, struct nccl_group *group, const char *reason) {
  group->is_joined = false;
  group->waiting = 0;
  group->reading = (struct nccl_reading){.outcome = LINK_DOWN};
  TEXT_COPY(group->reading.reason, reason);
  const struct nccl_rank *odd = find_rank_on_other_network(group);
  if (nccl_crew_has_stopped(crew)) {
    group->reading.outcome = LINK_SKIPPED;
    TEXT_COPY(group->reading.reason, crew->stop_reason);
    return;
  }
  if (odd) {
    odd->host->transports |= NCCL_VIA_SOCKET;
    group->reading.outcome = LINK_SKIPPED;
    snprintf(group->reading.reason, sizeof group->reading.reason,
             "NCCL uses sockets on %s, and RDMA on others", odd->host->label);
  }
  for (int i = 0; i < group->count; i++)
    nccl_crew_ask(crew, group->members[i], (struct nccl_order){.verb = NCCL_ORDER_STOP});
}

static void ask(struct nccl_crew *crew, struct nccl_group *group, int member,
                struct nccl_order order) {
  order.rank = member;
  order.rank_count = group->count;
  nccl_crew_ask(crew, group->members[member], order);
  group->waiting++;
}

static double start_patience_seconds(const struct nccl_crew *crew) {
  if (!crew->longest_start_seconds)
    return crew->start_seconds;
  return fmin(crew->start_seconds,
              crew->patience_seconds + SLOW_START * crew->longest_start_seconds);
}

static void take_reply(struct nccl_crew *crew, struct nccl_rank *rank, double began_seconds) {
  struct nccl_group *group = rank->group;
  const struct nccl_report *reply = &rank->reply;
  group->waiting--;
  if (reply->kind == NCCL_REPORT_FAILED || reply->kind == NCCL_REPORT_UNFIT) {
    struct error reason;
    error_format(&reason, "on %s, %s", rank->name, reply->trouble.reason);
    disband(crew, group, reason.message);
    if (group->reading.outcome == LINK_DOWN && !*crew->failure)
      TEXT_COPY(crew->failure, reason.message);
  } else if (reply->kind == NCCL_REPORT_ID) {
    for (int i = 0; i < group->count; i++)
      ask(crew, group, i, (struct nccl_order){.verb = NCCL_ORDER_JOIN, .id = reply->id});
  } else if (reply->kind == NCCL_REPORT_JOINED && !group->waiting) {
    crew->longest_start_seconds =
        fmax(crew->longest_start_seconds, clock_monotonic_seconds() - began_seconds);
  }
}

/* With `seconds` of 0 it waits as long as NCCL's start may take. */
static void await(const struct round *round, double seconds, const char *what) {
  struct nccl_crew *crew = round->crew;
  double began_seconds = clock_monotonic_seconds();
  int busy = 0;
  FOR_EACH_GROUP(group, round) {
    busy += group->waiting > 0;
  }
  while (busy) {
    double allowed_seconds = seconds ? seconds : start_patience_seconds(crew);
    struct nccl_rank *rank = nccl_crew_next_reply(crew, began_seconds + allowed_seconds);
    if (!rank)
      break;
    take_reply(crew, rank, began_seconds);
    busy -= !rank->group->waiting;
  }
  struct error reason;
  error_format(&reason, "%s in %.2g s", what, clock_monotonic_seconds() - began_seconds);
  FOR_EACH_GROUP(group, round) {
    if (!group->waiting)
      continue;
    for (int i = 0; i < group->count; i++)
      nccl_crew_check_agent(crew, group->members[i]);
    disband(crew, group, reason.message);
    group->reading.has_timed_out = true;
  }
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
static void run_timing(const struct round *round, struct nccl_timing timing) {
  struct nccl_crew *crew = round->crew;
  int rank_count = round->groups->count;
  timing.bytes = whole_shares(timing.bytes, timing.collective, rank_count);
  getrandom(&timing.seed, sizeof timing.seed, 0);
  int collectives = timing.burst * (timing.samples + 1);
  double slowest_probe_seconds = 0;
  FOR_EACH_GROUP(group, round) {
    if (!takes_part(group))
      continue;
    slowest_probe_seconds = fmax(slowest_probe_seconds, group->probe_seconds);
    for (int i = 0; i < rank_count; i++)
      ask(crew, group, i, (struct nccl_order){.verb = NCCL_ORDER_MEASURE, .timing = timing});
  }
  /* A collective that is merely slow is not called hung, and NCCL connects as it goes. */
  double work_seconds =
      collectives * slowest_probe_seconds * fmax(1, (double)timing.bytes / NCCL_PROBE_BYTES);
  await(round, crew->patience_seconds + crew->longest_start_seconds + work_seconds,
        "the collective did not complete");
  crew->run->sweep->rounds++;
  FOR_EACH_GROUP(group, round) {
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
  const struct round round = {crew, groups, count};
  FOR_EACH_GROUP(group, &round) {
    if (group->is_joined)
      group->reading.outcome = LINK_UNKNOWN;
  }
  run_timing(&round, brief_timing(collective, NCCL_PROBE_BYTES));
  FOR_EACH_GROUP(group, &round) {
    group->probe_seconds = group->reading.seconds;
  }
}

void nccl_groups_join(struct nccl_crew *crew, struct nccl_group *groups, int count,
                      enum nccl_collective collective) {
  const struct round round = {crew, groups, count};
  FOR_EACH_GROUP(group, &round) {
    group->is_joined = true;
    group->reading = (struct nccl_reading){.outcome = LINK_UNKNOWN};
    for (int i = 0; i < group->count; i++)
      group->members[i]->group = group;
    ask(crew, group, 0, (struct nccl_order){.verb = NCCL_ORDER_NEW_ID});
  }
  await(&round, 0, "NCCL did not start");
  FOR_EACH_GROUP(group, &round) {
    group->reading.never_started = !group->is_joined;
  }
  nccl_groups_probe(crew, groups, count, collective);
}

void nccl_groups_try(struct nccl_crew *crew, struct nccl_group *groups, int count,
                     enum nccl_collective collective, int64_t bytes) {
  run_timing(&(struct round){crew, groups, count}, brief_timing(collective, bytes));
}

void nccl_groups_measure(struct nccl_crew *crew, struct nccl_group *groups, int count,
                         enum nccl_collective collective, int64_t bytes) {
  struct nccl_timing timing = brief_timing(collective, bytes);
  int repetitions = crew->request->repetitions;
  timing.samples = repetitions ? (int)fmin(repetitions, NCCL_MAX_SAMPLES) : DEFAULT_SAMPLES;
  run_timing(&(struct round){crew, groups, count}, timing);
}

void nccl_groups_measure_latency(struct nccl_crew *crew, struct nccl_group *groups, int count) {
  run_timing(&(struct round){crew, groups, count},
             (struct nccl_timing){.collective = NCCL_ALL_REDUCE,
                                  .bytes = LATENCY_BYTES,
                                  .burst = LATENCY_BURST,
                                  .samples = LATENCY_SAMPLES});
}
