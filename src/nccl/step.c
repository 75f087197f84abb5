#include "step.h"

#include "base/clock.h"
#include "base/text.h"

#include <math.h>

/* A start that takes this many times the longest one so far is taken to hang. */
#define SLOW_START 3
/* A rank's peers often report its failure before it does, and only it knows the cause. */
#define LAST_WORDS_SECONDS 0.25

struct wait {
  const struct nccl_step *step;
  const char *start_verb;  /* "start" or "connect" */
  double *longest_seconds; /* that this has taken so far */
  double run_seconds;
  double began_seconds;
  double started_seconds;         /* when the latest group had started */
  double failed_seconds;          /* when the latest rank failed */
  int starting, running, failing; /* the groups that still owe replies */
};

void nccl_step_ask(struct nccl_crew *crew, struct nccl_group *group, int member,
                   struct nccl_order order) {
  order.rank = member;
  order.rank_count = group->count;
  nccl_crew_ask(crew, group->members[member], order);
  group->waiting++;
  group->starting++;
}

static void count_group(struct wait *self, const struct nccl_group *group, int change) {
  if (!group->waiting)
    return;
  if (group->has_failed)
    self->failing += change;
  else if (group->starting)
    self->starting += change;
  else
    self->running += change;
}

/* Pairs can go by each other, and by the whole. A rank that was ended needs a new context first. */
static double start_patience_seconds(const struct wait *self) {
  const struct nccl_crew *crew = self->step->crew;
  if (!*self->longest_seconds || self->step->groups->is_whole)
    return crew->start_seconds;
  double usual_seconds = *self->longest_seconds + crew->phase_seconds[NCCL_PHASE_CONTEXTS];
  return fmin(crew->start_seconds, crew->patience_seconds + SLOW_START * usual_seconds);
}

static double until_seconds(const struct wait *self) {
  double until = self->failing ? self->failed_seconds + LAST_WORDS_SECONDS : 0;
  if (self->starting)
    until = fmax(until, self->began_seconds + start_patience_seconds(self));
  if (self->running)
    until = fmax(until, self->started_seconds + self->run_seconds);
  return until;
}

/* A host that refuses NCCL something says nothing of any link. Nor does a new rank that cannot open
 * its GPU, as happens under MPS just after another was killed. The first reason stands, unless a
 * later one is of those kinds. */
static void take_failure(struct wait *self, struct nccl_group *group,
                         const struct nccl_rank *rank) {
  const char *reason = rank->reply.trouble.reason;
  bool is_set_up = rank->reply.trouble.is_set_up;
  bool is_excused = is_set_up || rank->reply.kind == NCCL_REPORT_UNFIT;
  if (is_set_up)
    TEXT_COPY(rank->host->set_up_trouble, reason);
  if (group->has_failed && (!is_excused || group->reading.outcome == LINK_SKIPPED))
    return;
  group->has_failed = true;
  group->reading = (struct nccl_reading){.outcome = is_excused ? LINK_SKIPPED : LINK_DOWN,
                                         .is_set_up_error = is_set_up};
  TEXT_APPEND(group->reading.reason, "", "on %s, %s", rank->name, reason);
  self->failed_seconds = clock_monotonic_seconds();
}

static void take_start(struct wait *self, struct nccl_group *group) {
  group->starting--;
  if (group->starting || group->has_failed)
    return;
  self->started_seconds = clock_monotonic_seconds();
  *self->longest_seconds =
      fmax(*self->longest_seconds, self->started_seconds - self->began_seconds);
}

static void take_reply(struct wait *self, const struct nccl_rank *rank) {
  struct nccl_group *group = rank->group;
  int kind = rank->reply.kind;
  count_group(self, group, -1);
  if (kind != NCCL_REPORT_CONNECTED)
    group->waiting--;
  for (int i = 0; kind == NCCL_REPORT_ID && i < group->count; i++)
    nccl_step_ask(self->step->crew, group, i,
                  (struct nccl_order){.verb = NCCL_ORDER_JOIN, .id = rank->reply.id});
  if (kind == NCCL_REPORT_FAILED || kind == NCCL_REPORT_UNFIT)
    take_failure(self, group, rank);
  else if (kind != NCCL_REPORT_RESULT)
    take_start(self, group);
  count_group(self, group, 1);
}

static void time_out(const struct wait *self, struct nccl_group *group, double seconds) {
  struct nccl_reading *reading = &group->reading;
  for (int i = 0; i < group->count; i++)
    nccl_crew_check_agent(self->step->crew, group->members[i]);
  *reading = (struct nccl_reading){
      .outcome = LINK_DOWN, .has_timed_out = true, .was_starting = group->starting > 0};
  if (reading->was_starting)
    TEXT_APPEND(reading->reason, "", "NCCL did not %s in %.2g s", self->start_verb, seconds);
  else
    TEXT_APPEND(reading->reason, "", "the collective did not complete in %.2g s", seconds);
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

static void disband(struct nccl_crew *crew, struct nccl_group *group) {
  struct nccl_reading *reading = &group->reading;
  const struct nccl_rank *odd = find_rank_on_other_network(group);
  if (nccl_crew_has_stopped(crew)) {
    *reading = (struct nccl_reading){.outcome = LINK_SKIPPED};
    TEXT_COPY(reading->reason, crew->stop_reason);
  } else if (odd) {
    odd->host->transports |= NCCL_VIA_SOCKET;
    *reading = (struct nccl_reading){.outcome = LINK_SKIPPED};
    TEXT_APPEND(reading->reason, "", "NCCL uses sockets on %s, and RDMA on others",
                odd->host->label);
  } else if (group->has_failed && !*crew->failure) {
    TEXT_COPY(crew->failure, reading->reason);
  }
  for (int i = 0; i < group->count && !nccl_crew_has_stopped(crew); i++)
    nccl_crew_ask(crew, group->members[i], (struct nccl_order){.verb = NCCL_ORDER_STOP});
  group->is_joined = group->has_failed = false;
  group->waiting = group->starting = 0;
}

static void await(struct wait *self) {
  struct nccl_crew *crew = self->step->crew;
  self->began_seconds = clock_monotonic_seconds();
  FOR_EACH_GROUP(group, self->step) {
    count_group(self, group, 1);
  }
  const struct nccl_rank *rank;
  while ((self->starting || self->running || self->failing) &&
         (rank = nccl_crew_next_reply(crew, until_seconds(self))))
    take_reply(self, rank);
  double seconds = clock_monotonic_seconds() - self->began_seconds;
  FOR_EACH_GROUP(group, self->step) {
    if (group->waiting && !group->has_failed)
      time_out(self, group, seconds);
    if (group->waiting || group->has_failed)
      disband(crew, group);
  }
}

void nccl_step_await_joining(const struct nccl_step *step) {
  await(&(struct wait){step, "start", .longest_seconds = &step->crew->longest_start_seconds});
}

void nccl_step_await_results(const struct nccl_step *step, double run_seconds) {
  await(&(struct wait){step, "connect", &step->crew->longest_connect_seconds,
                       .run_seconds = run_seconds});
}
