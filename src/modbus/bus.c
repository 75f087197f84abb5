#include "modbus/bus.h"

#include "base/clock.h"
#include "base/thread.h"
#include "schedule.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

/* Room for name look-ups and log plugins. The default would reserve 8 MiB for each connection. */
#define STACK_BYTES ((size_t)512 * 1024)

struct mb_member {
  struct mb_member *next;
  struct mb_bus *bus;
  struct mb_member_options options;
  struct mb_unit *unit;
  mb_report_fn *report; /* NULL once it has left */
  void *context;
  struct mb_schedule schedule;
  struct mb_report last;
  double reported_seconds; /* 0 before the first report */
};

struct mb_bus {
  pthread_t thread;
  /* These belong to the thread. */
  struct mb_port *port;
  struct mb_line *line;
  double requested_seconds; /* when the running poll was asked for */
  double unreachable_seconds, silence_seconds;
  struct error unreachable;

  pthread_mutex_t lock; /* guards the rest, and the members */
  pthread_cond_t requested, finished;
  struct mb_member *members, **last_link, *polling;
  double connect_delay_seconds; /* the longest that any member needs */
  int users;
  bool abandoned; /* nobody will join the thread, so it frees the bus */
};

static void destroy(struct mb_bus *bus) {
  for (struct mb_member *member = bus->members, *next; member; member = next) {
    next = member->next;
    mb_unit_free(member->unit);
    free(member);
  }
  free(bus->line);
  mb_port_free(bus->port);
  free(bus);
}

static int read_span(void *context, struct mb_span span, double wait_seconds,
                     struct mb_reply *reply, struct error *error) {
  const struct mb_member *member = context;
  struct mb_bus *bus = member->bus;
  /* One failure to connect serves all the units that were waiting for it. */
  if (bus->requested_seconds < bus->unreachable_seconds) {
    *reply = (struct mb_reply){.fault = MB_UNREACHABLE};
    *error = bus->unreachable;
    return -1;
  }
  struct mb_timing timing = member->options.timing;
  timing.connect_delay_seconds = bus->connect_delay_seconds;
  timing.wait_seconds = wait_seconds;
  int status = mb_line_read(bus->line, member->options.id, span, &timing, reply, error);
  if (status < 0 && reply->fault == MB_UNREACHABLE) {
    bus->unreachable = *error;
    bus->unreachable_seconds = clock_monotonic_seconds();
  }
  return status;
}

/* It needs no lock: the members are all there before the first poll. */
static void hear_late(void *context, int id, struct mb_span span, const uint8_t data[]) {
  const struct mb_bus *bus = context;
  for (struct mb_member *member = bus->members; member; member = member->next)
    if (member->options.id == id)
      mb_unit_hear_late(member->unit, span, data);
}

/* Both polls and skipped polls say that a unit is down; once an interval is enough. */
static void report(struct mb_member *member, bool news, double now_seconds) {
  if (!member->report ||
      (!news && now_seconds < member->reported_seconds + member->schedule.interval_seconds / 2))
    return;
  member->reported_seconds = now_seconds;
  member->report(member->context, &member->last);
}

/* Called with the lock held; drops it while the device has its say. */
static void poll_member(struct mb_bus *bus, struct mb_member *member, double began_seconds) {
  bus->polling = member;
  bus->requested_seconds = member->schedule.due_seconds;
  member->schedule.due = false;
  pthread_mutex_unlock(&bus->lock);
  const struct mb_status *status = mb_unit_poll(member->unit, began_seconds);
  pthread_mutex_lock(&bus->lock);

  double now_seconds = clock_monotonic_seconds();
  /* A unit that has the line to itself holds nobody up, and needs no rest. */
  bool wasted = status->silent && !status->up && bus->members->next;
  mb_schedule_finish(&member->schedule, wasted, began_seconds, now_seconds);
  if (wasted)
    bus->silence_seconds = now_seconds;

  bool news = status->up || member->last.status.up || !member->reported_seconds;
  member->last = (struct mb_report){member->unit, *status, now_seconds - began_seconds};
  report(member, news, now_seconds);
  member->last.unit = NULL;
  bus->polling = NULL;
  pthread_cond_broadcast(&bus->finished);
}

static struct mb_member *next_member(const struct mb_bus *bus, double *start_seconds) {
  struct mb_member *best = NULL;
  for (struct mb_member *member = bus->members; member; member = member->next) {
    if (!member->schedule.due)
      continue;
    double seconds = mb_schedule_start_seconds(&member->schedule, bus->silence_seconds);
    if (!best || seconds < *start_seconds ||
        (seconds == *start_seconds && member->schedule.due_seconds < best->schedule.due_seconds)) {
      best = member;
      *start_seconds = seconds;
    }
  }
  return best;
}

static void *run(void *argument) {
  struct mb_bus *bus = argument;
  thread_block_child_signal();
  pthread_mutex_lock(&bus->lock);
  while (bus->users) {
    double start_seconds = 0, now_seconds = clock_monotonic_seconds();
    struct mb_member *member = next_member(bus, &start_seconds);
    struct timespec start = {(time_t)start_seconds, (long)(fmod(start_seconds, 1) * 1e9)};
    if (!member)
      pthread_cond_wait(&bus->requested, &bus->lock);
    else if (start_seconds > now_seconds)
      pthread_cond_timedwait(&bus->requested, &bus->lock, &start);
    else
      poll_member(bus, member, now_seconds);
  }
  bool abandoned = bus->abandoned;
  pthread_mutex_unlock(&bus->lock);
  if (abandoned)
    destroy(bus);
  return NULL;
}

static int start_thread(struct mb_bus *bus, struct error *error) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  int cause = pthread_create(&bus->thread, &attributes, run, bus);
  pthread_attr_destroy(&attributes);
  errno = cause;
  if (cause)
    return error_from_errno(error, "cannot start a thread");
  pthread_setname_np(bus->thread, "modbus_poll");
  return 0;
}

struct mb_bus *mb_bus_new(const struct mb_endpoint *endpoint, struct error *error) {
  struct mb_bus *bus = malloc(sizeof *bus);
  if (!bus) {
    (void)error_no_memory(error);
    return NULL;
  }
  *bus = (struct mb_bus){.lock = PTHREAD_MUTEX_INITIALIZER,
                         .finished = PTHREAD_COND_INITIALIZER,
                         .last_link = &bus->members,
                         .users = 1};
  thread_init_condition(&bus->requested);
  if ((bus->port = mb_port_new(endpoint, error)) &&
      (bus->line = mb_line_new(bus->port, endpoint, hear_late, bus, error)) &&
      start_thread(bus, error) == 0)
    return bus;
  destroy(bus);
  return NULL;
}

void mb_bus_release(struct mb_bus *bus) {
  pthread_t thread = bus->thread;
  pthread_mutex_lock(&bus->lock);
  bool last = --bus->users == 0;
  /* A dead name server must not hold up collectd's exit. */
  bool abandoned = bus->abandoned = last && !mb_port_interrupt(bus->port);
  if (last)
    pthread_cond_signal(&bus->requested);
  pthread_mutex_unlock(&bus->lock);
  if (abandoned) {
    pthread_detach(thread);
  } else if (last) {
    pthread_join(thread, NULL);
    destroy(bus);
  }
}

struct mb_member *mb_bus_join(struct mb_bus *bus, const struct mb_member_options *options,
                              const struct mb_value values[], size_t count, mb_report_fn *on_report,
                              void *context, struct error *error) {
  struct mb_member *member = malloc(sizeof *member);
  if (!member) {
    (void)error_no_memory(error);
    return NULL;
  }
  const struct mb_unit_options unit = {.limits = options->limits,
                                       .retries = options->retries,
                                       .timeout_seconds = options->timing.timeout_seconds,
                                       .read = read_span,
                                       .context = member,
                                       .trust_zeros = options->trust_zeros};
  *member = (struct mb_member){.bus = bus,
                               .options = *options,
                               .unit = mb_unit_new(values, count, &unit, error),
                               .report = on_report,
                               .context = context,
                               .schedule.interval_seconds = options->interval_seconds};
  if (!member->unit) {
    free(member);
    return NULL;
  }
  pthread_mutex_lock(&bus->lock);
  *bus->last_link = member;
  bus->last_link = &member->next;
  bus->users++;
  bus->connect_delay_seconds =
      fmax(bus->connect_delay_seconds, options->timing.connect_delay_seconds);
  pthread_mutex_unlock(&bus->lock);
  return member;
}

void mb_member_request(struct mb_member *member) {
  struct mb_bus *bus = member->bus;
  pthread_mutex_lock(&bus->lock);
  double now_seconds = clock_monotonic_seconds();
  bool queued = mb_schedule_request(&member->schedule, now_seconds);
  bool down = member->reported_seconds && !member->last.status.up;
  if (down && (!queued || bus->polling || member->last.status.silent))
    report(member, false, now_seconds);
  pthread_mutex_unlock(&bus->lock);
  if (queued)
    pthread_cond_signal(&bus->requested);
}

void mb_member_wait(struct mb_member *member) {
  struct mb_bus *bus = member->bus;
  pthread_mutex_lock(&bus->lock);
  while (member->schedule.due || bus->polling == member)
    pthread_cond_wait(&bus->finished, &bus->lock);
  pthread_mutex_unlock(&bus->lock);
}

void mb_member_leave(struct mb_member *member) {
  struct mb_bus *bus = member->bus;
  pthread_mutex_lock(&bus->lock);
  member->report = NULL;
  member->schedule.due = false;
  pthread_mutex_unlock(&bus->lock);
  mb_bus_release(bus);
}
