#include "sampler.h"

#include "base/clock.h"
#include "base/text.h"
#include "placement.h"
#include "samples.h"
#include "traffic.h"

#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <unistd.h>

/* Long enough that a switch's or shaper's burst allowance adds under 3% on Ethernet. Fast links
 * reach the size of the buffers first. */
#define TRANSFER_SECONDS 22e-3
#define BATCH_SECONDS 200e-6
#define LEAST_OF_AIM 0.9
/* Where each new size costs a warm-up. */
#define LEAST_OF_AIM_WITH_RDMA 0.5
#define FIRST_TRANSFER_BYTES (128 << 10)
#define MOST_GROWTH 16
#define MOST_MISJUDGED 3
/* Naps between polls keep up with twice this. */
#define SLOW_BYTES_PER_SECOND 250e6
#define DISTURBED_SHARE 0.05

/* The ranks agree on the largest of each, so that all take the same next step. */
enum {
  SERIAL,
  SECONDS,
  DELAY_SECONDS,
  SPENT_SECONDS,
  CPU,
  NEGATED_CPU,
  CORRUPT,
  BESIDE_JOB,
  TRAFFIC,
  MAY_USE_RDMA,
  BYPASSED_PORT,
  WENT_BY_TCP,
  FIGURES
};

static void agree(const struct exercise *exercise, enum pace pace, double figures[FIGURES]) {
  double theirs[FIGURES];
  MPI_Request sent = MPI_REQUEST_NULL, heard;
  if (exercise->peer == ALL_RANKS) {
    MPI_Iallreduce(figures, theirs, FIGURES, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD, &heard);
  } else {
    MPI_Irecv(theirs, FIGURES, MPI_DOUBLE, exercise->peer, TAG_AGREEMENT, MPI_COMM_WORLD, &heard);
    MPI_Isend(figures, FIGURES, MPI_DOUBLE, exercise->peer, TAG_AGREEMENT, MPI_COMM_WORLD, &sent);
  }
  pace_wait(pace, &sent);
  pace_wait(pace, &heard);
  for (int i = 0; i < FIGURES; i++)
    figures[i] = fmax(figures[i], theirs[i]);
}

/* How long this thread has been ready to run with no CPU: the second field of schedstat. */
static double delay_seconds(void) {
  static int file = -1;
  if (file < 0)
    file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
  char text[80] = "", *second;
  if (pread(file, text, sizeof text - 1, 0) <= 0)
    return 0;
  (void)strtod(text, &second);
  return strtod(second, NULL) * 1e-9;
}

/* The other rank if there are just two; else ALL_RANKS. */
static int partner(const struct exercise *exercise) {
  if (exercise->peer == ALL_RANKS && exercise->rank->settings.rank_count == 2)
    return 1 - exercise->rank->number;
  return exercise->peer;
}

/* Ranks that time a latency spin, and hosts may be containers on one machine. */
static bool must_be_apart(const struct exercise *exercise) {
  return partner(exercise) != ALL_RANKS &&
         (exercise->is_latency || rank_shares_host(exercise->rank, partner(exercise)));
}

/* Agrees, and returns whether two ranks of one host found themselves on one CPU. The kernel is slow
 * to part ranks that wake each other, so one of them moves. */
static bool agree_and_part(const struct exercise *exercise, enum pace pace,
                           double figures[FIGURES]) {
  figures[CPU] = sched_getcpu();
  figures[NEGATED_CPU] = -figures[CPU];
  agree(exercise, pace, figures);
  if (!must_be_apart(exercise) || figures[CPU] != -figures[NEGATED_CPU])
    return false;
  if (exercise->rank->number > partner(exercise))
    placement_leave_cpu();
  return rank_shares_host(exercise->rank, partner(exercise));
}

static struct sample take_sample(struct exercise *exercise, size_t bytes, double figures[FIGURES]) {
  unsigned serial = (unsigned)figures[SERIAL];
  if (exercise->verify)
    buffers_expect(exercise->buffers, serial, bytes);
  if (!exercise->only_receives)
    buffers_fill(exercise->buffers, serial, bytes);
  if (exercise->prepare)
    exercise->prepare(exercise, bytes);
  if (must_be_apart(exercise))
    agree_and_part(exercise, PACE_YIELD, figures);
  double delay_before_seconds = delay_seconds();
  agree(exercise, exercise->pace, figures);

  double began_seconds = clock_monotonic_seconds();
  bool counts = exercise->run(exercise, bytes);
  figures[SECONDS] = counts ? clock_monotonic_seconds() - began_seconds : 0;

  if (exercise->own_seconds)
    figures[SECONDS] = exercise->own_seconds;
  figures[DELAY_SECONDS] = delay_seconds() - delay_before_seconds;
  figures[BESIDE_JOB] = exercise->rank->is_beside_job;
  bool shared_cpu = agree_and_part(exercise, PACE_NAP, figures);
  return (struct sample){.seconds_per_byte = figures[SECONDS] / (double)bytes,
                         .disturbed = figures[DELAY_SECONDS] > DISTURBED_SHARE * figures[SECONDS],
                         .shared_cpu = shared_cpu};
}

static bool is_enough(const struct exercise *exercise, const struct samples *samples,
                      double spent_seconds) {
  double budget_seconds =
      (exercise->is_latency ? 0.02 : 0.15) * (exercise->order->thorough ? 3 : 1);
  int repetitions = exercise->rank->settings.repetitions;
  if (repetitions || !samples->count)
    return repetitions && samples->count >= repetitions;
  return spent_seconds > budget_seconds || samples_suffice(samples, exercise->pace == PACE_NAP);
}

struct sizes {
  size_t least_bytes, most_bytes;
  double aim_seconds;
};

static size_t in_units(const struct exercise *exercise, double bytes) {
  return (size_t)fmax(bytes / (double)exercise->unit_bytes, 1) * exercise->unit_bytes;
}

static struct sizes find_sizes(const struct exercise *exercise) {
  double most = (double)buffers_capacity_bytes(exercise->buffers);
  double fixed = (double)exercise->rank->settings.size_bytes;
  if (exercise->limit_bytes)
    most = fmin(most, (double)exercise->limit_bytes);
  if (exercise->is_latency)
    return (struct sizes){exercise->unit_bytes, in_units(exercise, most), BATCH_SECONDS};
  if (fixed)
    return (struct sizes){in_units(exercise, fixed), in_units(exercise, fixed), TRANSFER_SECONDS};
  return (struct sizes){in_units(exercise, FIRST_TRANSFER_BYTES), in_units(exercise, most),
                        TRANSFER_SECONDS};
}

static size_t next_size(const struct exercise *exercise, const struct sizes *sizes, size_t bytes,
                        double seconds) {
  double next = (double)bytes * fmin(sizes->aim_seconds / seconds, MOST_GROWTH);
  /* The first transfer reads low for its fixed costs, or high for a burst allowance. The next would
   * be too short to count, or longer than it need be. */
  double bytes_at_goal = exercise->order->goal_bytes_per_second * sizes->aim_seconds;
  bool is_near_goal = fmax(next, bytes_at_goal) < MOST_MISJUDGED * fmin(next, bytes_at_goal);
  if (bytes == sizes->least_bytes && bytes_at_goal > (double)bytes && is_near_goal)
    next = bytes_at_goal;
  next = fmax(next + (double)exercise->unit_bytes - 1, (double)sizes->least_bytes);
  return in_units(exercise, fmin(next, (double)sizes->most_bytes));
}

/* Only a retest can convict, so only there is it worth the time. */
static void meet_in_silence(const struct exercise *exercise, double figures[FIGURES]) {
  if (exercise->order->thorough)
    figures[TRAFFIC] = fmax(figures[TRAFFIC], traffic_bytes_per_second());
  agree(exercise, PACE_IDLE, figures);
}

/* MPI registers memory for RDMA inside the first transfer that uses it. So there a sample counts
 * only if the one before it had the same size. Returns the bytes that crossed links. */
static double take_samples(struct exercise *exercise, struct samples *samples,
                           double figures[FIGURES]) {
  const struct sizes sizes = find_sizes(exercise);
  const enum pace quick = exercise->peer == ALL_RANKS ? PACE_YIELD : PACE_SPIN;
  const bool warms_up = figures[MAY_USE_RDMA];
  const double least_seconds =
      sizes.aim_seconds * (warms_up ? LEAST_OF_AIM_WITH_RDMA : LEAST_OF_AIM);
  double began_seconds = clock_monotonic_seconds(), moved_bytes = 0;
  size_t bytes = sizes.least_bytes, last_bytes = 0;
  exercise->pace = exercise->naps_when_slow ? PACE_NAP : quick;
  do {
    figures[SERIAL]++;
    struct sample sample = take_sample(exercise, bytes, figures);
    moved_bytes += (double)bytes * exercise->messages;
    bool is_long_enough = figures[SECONDS] > least_seconds || bytes == sizes.most_bytes;
    if (is_long_enough && (!warms_up || bytes == last_bytes))
      samples_add(samples, sample, figures[SECONDS]);
    last_bytes = bytes;
    if (!warms_up || !is_long_enough)
      bytes = next_size(exercise, &sizes, bytes, figures[SECONDS]);

    /* Only now, for these take a core and memory bandwidth that a timed rank may need. */
    if (exercise->verify)
      figures[CORRUPT] = !exercise->verify(exercise, last_bytes);
    else
      buffers_fill(exercise->buffers, (unsigned)figures[SERIAL] + 1, bytes);
    figures[SPENT_SECONDS] = clock_monotonic_seconds() - began_seconds;
    agree(exercise, PACE_NAP, figures);
    bool is_slow = 1 / sample.seconds_per_byte < SLOW_BYTES_PER_SECOND;
    exercise->pace = exercise->naps_when_slow && is_slow ? PACE_NAP : quick;
  } while (!figures[CORRUPT] && !is_enough(exercise, samples, figures[SPENT_SECONDS]));
  return moved_bytes;
}

static void check_ports(const struct exercise *exercise, double bytes, double figures[FIGURES]) {
  struct way way = traffic_way(bytes);
  figures[BYPASSED_PORT] = way.bypassed_port;
  figures[WENT_BY_TCP] = way.went_by_tcp;
  agree(exercise, PACE_NAP, figures);
}

struct result sampler_measure(struct exercise *exercise) {
  /* It only grows, so that no rank is sent the pattern that its buffer still holds. */
  static double serial;
  double figures[FIGURES] = {[SERIAL] = serial, [MAY_USE_RDMA] = traffic_may_use_rdma()};
  struct samples samples = {.goal_bytes_per_second = exercise->order->goal_bytes_per_second};
  meet_in_silence(exercise, figures);
  if (exercise->checks_ports)
    traffic_mark();
  double bytes = take_samples(exercise, &samples, figures);
  if (exercise->checks_ports)
    check_ports(exercise, bytes, figures);
  if (exercise->order->thorough)
    meet_in_silence(exercise, figures);
  serial = figures[SERIAL];

  const struct sample *best = &samples.best[0];
  struct result result = {
      .bytes = bytes,
      .traffic_bytes_per_second = figures[TRAFFIC],
      .corrupt = figures[CORRUPT],
      .doubtful = figures[BESIDE_JOB] || samples_are_doubtful(&samples, exercise->pace == PACE_NAP),
      .bypassed_port = figures[BYPASSED_PORT],
      .went_by_tcp = figures[WENT_BY_TCP],
  };
  if (result.corrupt)
    return result;
  if (!exercise->is_latency)
    result.value = 1 / best->seconds_per_byte;
  else if (best->shared_cpu)
    TEXT_COPY(result.skipped, "its ranks took turns on one CPU, which would time the scheduler");
  else
    result.value = best->seconds_per_byte * (double)exercise->unit_bytes;
  return result;
}

bool sampler_verify_all(struct exercise *exercise, size_t bytes) {
  return buffers_verify(exercise->buffers, 0, bytes, 1);
}
