#include "pace.h"

#include "base/clock.h"

#include <math.h>
#include <sched.h>
#include <stdbool.h>

/* The kernel adds its timer slack, 50 us by default. */
#define NAP_SECONDS 50e-6
#define LONGEST_IDLE_SECONDS 3e-3

/* A poll moves one segment at most, so several follow each other before the core is given up. A
 * slow link needs fewer, and ranks that share cores then delay each other less. */
static const double burst_seconds[] = {
    [PACE_IDLE] = 0, [PACE_NAP] = 5e-6, [PACE_YIELD] = 20e-6, [PACE_SPIN] = 20e-6};

double pace_idle_seconds(double waited_seconds) {
  return fmin(NAP_SECONDS + waited_seconds / 8, LONGEST_IDLE_SECONDS);
}

static bool completes_within(double seconds, MPI_Request *request) {
  double until_seconds = clock_monotonic_seconds() + seconds;
  int done;
  do
    MPI_Test(request, &done, MPI_STATUS_IGNORE);
  while (!done && clock_monotonic_seconds() < until_seconds);
  return done;
}

void pace_wait(enum pace pace, MPI_Request *request) {
  double began_seconds = clock_monotonic_seconds();
  while (!completes_within(burst_seconds[pace], request)) {
    if (pace == PACE_IDLE)
      clock_sleep(pace_idle_seconds(clock_monotonic_seconds() - began_seconds));
    else if (pace == PACE_NAP)
      clock_sleep(NAP_SECONDS);
    else if (pace == PACE_YIELD)
      sched_yield();
  }
}

void pace_barrier(enum pace pace) {
  MPI_Request request;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  pace_wait(pace, &request);
}
