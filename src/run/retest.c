#include "run/probe.h"

#include "base/clock.h"
#include "base/parse.h"
#include "verdict/judge.h"

#include <stdlib.h>

/* Before each retest, to let a burst of noise pass. No gap is long, because a pause or a new job
 * waits for its end. */
static const double gaps_seconds[] = {0, 0.01, 0.1, 0.1, 0.1, 0.1, 0.1};

int probe_retest_low_links(const struct run *run, const struct sweep *sweep, retester *retest,
                           void *self, struct error *error) {
  for (int pass = 0; pass < (int)COUNT_OF(gaps_seconds); pass++) {
    if (run->watch.should_stop(run->watch.context))
      break;
    size_t count;
    size_t *low = judge_low_links(sweep, &run->options->rules, pass, &count, error);
    if (!low)
      return -1;
    if (count && gaps_seconds[pass])
      clock_sleep(gaps_seconds[pass]);
    int status = count ? retest(self, low, count, error) : 0;
    free(low);
    if (status < 0 || !count)
      return status;
  }
  return 0;
}
