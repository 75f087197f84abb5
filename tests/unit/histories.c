/* One link over weeks: healthy histories must not page, and faults must. */
#include "verdicts.h"

#define SWEEPS 5000
#define DAY 288
#define HOUR 12

struct past {
  int start;   /* shifts the history, in sweeps */
  double walk; /* of the wander */
  unsigned seed;
};

/* The link's rate at a sweep, as a share of its usual one. */
typedef double history(int sweep, struct past *past);

struct outcome {
  int pages, warnings, sweeps_in_fault;
  int first_page; /* the sweep, or -1 */
};

static double normal(unsigned *seed) {
  return sqrt(-2 * log(1 - uniform(seed))) * cos(2 * M_PI * uniform(seed));
}

static struct outcome follow(history *rate, int start, int sweeps, int hits, double jitter) {
  struct bench *bench = bench_new(start + 1, hits);
  struct past past = {.start = start, .seed = bench->seed};
  struct outcome outcome = {.first_page = -1};
  bool was_fault = false, was_warning = false;
  for (int sweep = 0; sweep < sweeps; sweep++) {
    bench_begin(bench);
    bench_link(bench, "host", "gpu0", "write", "host_link",
               5e10 * rate(sweep, &past) * (1 + jitter * normal(&past.seed)));
    sweep_pass(&bench->sweep, "gpu0", PART_DEVICE, WAY_IN);
    bench_finish(bench);
    bool is_warning = bench->sweep.fault_count && bench->sweep.faults[0].is_warning;
    bool is_fault = bench->sweep.fault_count && !is_warning;
    if (is_fault && outcome.first_page < 0)
      outcome.first_page = sweep;
    outcome.pages += is_fault && !was_fault;
    outcome.warnings += is_warning && !was_warning;
    outcome.sweeps_in_fault += is_fault;
    was_fault = is_fault;
    was_warning = is_warning;
  }
  bench_free(bench);
  return outcome;
}

static double lucky_40_minutes(int sweep, struct past *past) {
  return sweep >= past->start && sweep < past->start + 8 ? 1.09 : 1;
}

static double lucky_start(int sweep, struct past *past) {
  return sweep < 2 ? 1.09 + 0.0001 * past->start : 1;
}

static double by_day(int sweep, struct past *past) {
  return 1 + 0.04 * sin(2 * M_PI * (sweep + past->start) / DAY);
}

static double wander(int sweep, struct past *past) {
  (void)sweep;
  past->walk = 0.98 * past->walk + 0.015 * sqrt(1 - 0.98 * 0.98) * normal(&past->seed);
  return 1 + past->walk;
}

static double two_levels(int sweep, struct past *past) {
  return (sweep + past->start) / HOUR % 2 ? 0.9 : 1;
}

static const int starts[] = {0, 5, 12, 20, 72, 150, 216};

static void assert_quiet(const char *name, history *rate, int most_pages) {
  struct outcome worst = {0};
  for (size_t i = 0; i < sizeof starts / sizeof *starts; i++) {
    for (int hits = 1; hits <= 2; hits++) {
      struct outcome outcome = follow(rate, starts[i], SWEEPS, hits, 0.003);
      worst.pages = (int)fmax(worst.pages, outcome.pages);
      worst.sweeps_in_fault = (int)fmax(worst.sweeps_in_fault, outcome.sweeps_in_fault);
    }
  }
  print_message("%s: at most %d pages, and %d sweeps in fault\n", name, worst.pages,
                worst.sweeps_in_fault);
  assert_in_range(worst.pages, 0, most_pages);
  assert_in_range(worst.sweeps_in_fault, 0, SWEEPS / 50 - 1);
}

TEST(luck_sets_no_standard) {
  assert_quiet("+9% for 8 sweeps", lucky_40_minutes, 0);
  assert_quiet("+9% in the first two", lucky_start, 0);
}

TEST(a_restless_healthy_link_pages_at_most_twice) {
  assert_quiet("4% either way by day", by_day, 2);
  assert_quiet("a wander of 1.5%", wander, 2);
  assert_quiet("two levels 10% apart", two_levels, 2);
}

static double step(int sweep, struct past *past) {
  return sweep >= past->start ? 0.9 : 1;
}

TEST(a_step_of_a_tenth_is_declared_after_hits_sweeps_and_stays) {
  for (int start = 27; start < 3000; start *= 3) {
    for (int hits = 1; hits <= 3; hits++) {
      struct outcome outcome = follow(step, start, start + 2 * DAY, hits, 0.002);
      assert_int_equal(outcome.first_page, start + hits - 1);
      assert_int_equal(outcome.sweeps_in_fault, 2 * DAY - hits + 1);
    }
  }
}

static double lucky_values(int sweep, struct past *past) {
  return sweep < past->start ? 54.9 / 50 : 1;
}

TEST(a_lucky_start_is_no_fault_however_long_it_lasts_in_the_first_period) {
  for (int start = 1; start < PERIOD_VALUES; start++)
    for (int hits = 1; hits <= 2; hits++)
      assert_int_equal(follow(lucky_values, start, 2 * DAY, hits, 0.003).pages, 0);
}

static double early_drop(int sweep, struct past *past) {
  return sweep >= past->start ? 0.82 : 1;
}

TEST(a_drop_at_the_second_sweep_is_not_learned) {
  assert_int_equal(follow(early_drop, 1, 100, 1, 0.003).sweeps_in_fault, 99);
}

static double decay_per_sweep;

static double decay(int sweep, struct past *past) {
  return 1 - decay_per_sweep * fmax(sweep - past->start, 0);
}

TEST(a_decay_is_declared_before_a_tenth_is_lost) {
  double worst = 0;
  for (int slowness = 1; slowness <= 100; slowness *= 10) {
    decay_per_sweep = 0.001 / slowness;
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++) {
      struct outcome outcome = follow(decay, starts[i], starts[i] + 130 * slowness, 2, 0.003);
      assert_int_equal(outcome.pages, 1);
      worst = fmax(worst, decay_per_sweep * (outcome.first_page - starts[i]));
    }
  }
  print_message("a decay is declared by %.1f%%\n", 100 * worst);
  assert_true(worst <= 0.10);
}

static double flapping(int sweep, struct past *past) {
  if (sweep > DAY && random_below(&past->seed, 5) == 0)
    past->walk = !past->walk;
  return past->walk ? 0.5 : 1;
}

static double flapping_and_then_broken(int sweep, struct past *past) {
  return sweep > 2 * DAY ? 0.5 : flapping(sweep, past);
}

static double flapping_and_then_mended(int sweep, struct past *past) {
  return sweep > 2 * DAY && sweep < 4 * DAY ? 1 : flapping_and_then_broken(sweep, past);
}

TEST(a_link_that_keeps_dipping_becomes_one_warning) {
  struct outcome outcome = follow(flapping, 0, SWEEPS, 1, 0.003);
  assert_in_range(outcome.pages, 2, 3);
  assert_in_range(outcome.warnings, 1, 2);
}

TEST(a_link_that_has_been_dipping_pages_when_it_stays_down) {
  assert_true(follow(flapping_and_then_broken, 0, 3 * DAY, 1, 0.003).sweeps_in_fault > DAY / 2);
  struct outcome mended = follow(flapping_and_then_mended, 0, 4 * DAY, 1, 0.003);
  struct outcome again = follow(flapping_and_then_mended, 0, 4 * DAY + 1, 1, 0.003);
  assert_int_equal(again.pages, mended.pages + 1);
}

static double mended_once(int sweep, struct past *past) {
  (void)past;
  return (sweep >= 100 && sweep < 110) || sweep >= 200 ? 0.9 : 1;
}

TEST(a_fault_that_was_mended_once_is_found_again) {
  assert_int_equal(follow(mended_once, 0, 300, 1, 0.003).sweeps_in_fault, 110);
}

static double shallow_dips_and_then_stuck(int sweep, struct past *past) {
  if (sweep < PERIOD_VALUES)
    return 1;
  return sweep >= 200 ? 0.9 : two_levels(sweep, past);
}

TEST(a_link_that_stays_at_the_depth_of_its_healthy_dips_is_at_fault) {
  struct outcome outcome = follow(shallow_dips_and_then_stuck, 0, 600, 2, 0.003);
  assert_int_equal(outcome.pages, 3);
  assert_true(outcome.sweeps_in_fault > 300);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(luck_sets_no_standard),
      cmocka_unit_test(a_restless_healthy_link_pages_at_most_twice),
      cmocka_unit_test(a_step_of_a_tenth_is_declared_after_hits_sweeps_and_stays),
      cmocka_unit_test(a_lucky_start_is_no_fault_however_long_it_lasts_in_the_first_period),
      cmocka_unit_test(a_drop_at_the_second_sweep_is_not_learned),
      cmocka_unit_test(a_decay_is_declared_before_a_tenth_is_lost),
      cmocka_unit_test(a_link_that_keeps_dipping_becomes_one_warning),
      cmocka_unit_test(a_link_that_has_been_dipping_pages_when_it_stays_down),
      cmocka_unit_test(a_fault_that_was_mended_once_is_found_again),
      cmocka_unit_test(a_link_that_stays_at_the_depth_of_its_healthy_dips_is_at_fault),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
