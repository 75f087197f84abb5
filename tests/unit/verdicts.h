/* Takes made-up readings through the real judge, in no time. */
#ifndef VERDICTS_H
#define VERDICTS_H

#include "base/text.h"
#include "unit.h"
#include "verdict/judge.h"

#include <math.h>

struct bench {
  struct rules rules;
  struct sweep sweep, previous;
  unsigned seed;
  double noise;    /* each sample loses up to this share, and now and then far more */
  double *truths;  /* each link's true value, or 0 if it is down */
  size_t capacity; /* of `truths` */
};

static inline struct bench *bench_new(unsigned seed, int hits) {
  struct bench *bench = calloc(1, sizeof *bench);
  assert_non_null(bench);
  bench->seed = seed * 2654435761U;
  bench->rules.drop_percent = 7;
  bench->rules.hits = hits;
  return bench;
}

static inline void bench_free(struct bench *bench) {
  sweep_clear(&bench->sweep);
  sweep_clear(&bench->previous);
  free(bench->truths);
  free(bench);
}

static inline double uniform(unsigned *seed) {
  return random_below(seed, 1000000) / 1e6;
}

static inline void bench_begin(struct bench *bench) {
  sweep_clear(&bench->previous);
  bench->previous = bench->sweep;
  bench->sweep = (struct sweep){.wall_seconds = bench->previous.wall_seconds + 300};
}

static inline struct link *bench_link(struct bench *bench, const char *src, const char *dst,
                                      const char *test, const char *medium, double truth) {
  struct error error;
  if (bench->sweep.link_count == bench->capacity) {
    bench->capacity = 2 * bench->capacity + 64;
    double *truths = reallocarray(bench->truths, bench->capacity, sizeof *truths);
    if (!truths)
      abort();
    bench->truths = truths;
  }
  bench->truths[bench->sweep.link_count] = truth;
  struct link *link = sweep_add_link(&bench->sweep, src, dst, test, &error);
  assert_non_null(link);
  TEXT_COPY(link->class, medium);
  TEXT_COPY(link->medium, medium);
  return link;
}

/* The best of three samples; one reading in fifty meets a burst that lowers them all. */
static inline void bench_measure(struct bench *bench, size_t index) {
  struct link *link = &bench->sweep.links[index];
  double loss = 1;
  for (int sample = 0; sample < 3; sample++)
    loss = fmin(loss, bench->noise * uniform(&bench->seed));
  if (bench->noise && random_below(&bench->seed, 50) == 0)
    loss += 0.3 * uniform(&bench->seed);
  double factor = link->is_latency ? 1 / (1 - loss) : 1 - loss;
  if (bench->truths[index])
    link_measured(link, bench->truths[index] * factor, DOUBT_NONE);
  else
    link_unmeasured(link, LINK_DOWN, "no answer");
}

/* Measures, retests and judges, as linkprobe does. */
static inline void bench_finish(struct bench *bench) {
  struct error error;
  for (size_t i = 0; i < bench->sweep.link_count; i++)
    bench_measure(bench, i);
  assert_int_equal(sweep_inherit(&bench->sweep, &bench->previous, &error), 0);
  for (int pass = 0; bench->noise && pass < JUDGE_RETESTS; pass++) {
    size_t count, *low = judge_low_links(&bench->sweep, &bench->rules, pass, &count, &error);
    assert_non_null(low);
    for (size_t i = 0; i < count && bench->sweep.links; i++)
      bench_measure(bench, low[i]);
    free(low);
  }
  assert_int_equal(judge_sweep(&bench->sweep, &bench->previous, &bench->rules, &error), 0);
}

static inline void assert_only(const struct bench *bench, const char *blame, bool is_warning) {
  for (size_t i = 0; bench->sweep.fault_count > 1 && i < bench->sweep.fault_count; i++)
    print_message("%s\n", bench->sweep.faults[i].message);
  assert_int_equal(bench->sweep.fault_count, 1);
  assert_string_equal(bench->sweep.faults[0].blame, blame);
  assert_int_equal(bench->sweep.faults[0].is_warning, is_warning);
}

#endif
