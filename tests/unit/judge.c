/* Verdicts over time, and blame on clusters with ports and leaves. */
#include "base/schedule.h"
#include "model/record.h"
#include "site.h"

static const struct site flat = {.count = 8, .rails = 1};
static const struct site two_leaves = {.count = 8, .per_group = 4, .rails = 1};

static void give(struct site *site, struct defect defect) {
  site->defects[site->defect_count++] = defect;
}

static void sweep_times(struct bench *bench, struct site *site, int times) {
  for (int i = 0; i < times; i++)
    site_sweep(bench, site);
}

TEST(a_slow_decline_of_all_links_is_one_fault_before_a_tenth_is_lost) {
  for (unsigned seed = 1; seed <= 5; seed++) {
    struct bench *bench = bench_new(seed, 2);
    struct site site = flat;
    bench->noise = 0.02 * seed;
    sweep_times(bench, &site, 24);
    give(&site, (struct defect){EVERYTHING, .factor = 1});
    double *factor = &site.defects[0].factor;
    for (; !bench->sweep.fault_count; *factor *= 0.999)
      site_sweep(bench, &site);
    print_message("with noise of %.0f%%, declared at a loss of %.1f%%\n", 100 * bench->noise,
                  100 * (1 - *factor));
    assert_true(*factor > 0.9 && *factor < 0.97);
    for (; *factor > 0.8; *factor *= 0.999) {
      site_sweep(bench, &site);
      assert_only(bench, "all_links", false);
    }
    bench_free(bench);
  }
}

TEST(a_fall_of_a_whole_large_fabric_is_one_fault) {
  struct bench *bench = bench_new(1, 1);
  struct site site = {.count = 100, .rails = 1};
  sweep_times(bench, &site, 3);
  give(&site, (struct defect){EVERYTHING, .factor = 0.8});
  site_sweep(bench, &site);
  assert_only(bench, "all_links", false);
  bench_free(bench);
}

TEST(healthy_links_with_noise_raise_no_fault) {
  struct bench *bench = bench_new(7, 2);
  struct site site = flat;
  bench->noise = 0.1;
  while (site.sweeps < 500) {
    site_sweep(bench, &site);
    assert_int_equal(bench->sweep.fault_count, 0);
  }
  bench_free(bench);
}

TEST(a_host_on_the_edge_of_its_margin_keeps_one_name) {
  for (unsigned seed = 1; seed <= 20; seed++) {
    struct bench *bench = bench_new(seed, 2);
    struct site site = flat;
    bench->noise = 0.04;
    sweep_times(bench, &site, 5);
    give(&site, (struct defect){DEVICE, .a = 3, .factor = 0.92});
    while (site.sweeps < 40) {
      site_sweep(bench, &site);
      if (bench->sweep.fault_count || site.sweeps > 11)
        assert_only(bench, "n3", false);
    }
    bench_free(bench);
  }
}

TEST(a_loaded_trunk_warns_after_three_regular_sweeps_and_blames_no_host) {
  struct bench *bench = bench_new(1, 1);
  struct site site = two_leaves;
  site_sweep(bench, &site);
  give(&site, (struct defect){TRUNK, .a = 0, .b = 1, .factor = 0.5});
  for (int sweep = 0; sweep < 4; sweep++) {
    assert_int_equal(bench->sweep.fault_count, 0);
    bench->rules.follow_up = sweep == 1;
    site_sweep(bench, &site);
    assert_false(bench->sweep.unsettled);
  }
  assert_only(bench, "leaf0_and_leaf1", true);
  bench_free(bench);
}

TEST(a_trunk_that_nobody_declared_is_one_warning_with_a_hint) {
  for (int count = 4; count <= 64; count *= 4) {
    struct bench *bench = bench_new(1, 1);
    struct site site = {.count = count, .per_group = count / 2, .hides_groups = true, .rails = 1};
    give(&site, (struct defect){TRUNK, .a = 0, .b = 1, .factor = 0.3});
    sweep_times(bench, &site, 2);
    assert_only(bench, "trunk", true);
    assert_contains(bench->sweep.faults[0].message, "Groups");
    bench_free(bench);
  }
}

TEST(a_slow_or_dead_host_accounts_for_its_links_across_leaves) {
  for (int dead = 0; dead < 2; dead++) {
    struct bench *bench = bench_new(1, 1);
    struct site site = two_leaves;
    give(&site, (struct defect){DEVICE, .a = 5, .factor = dead ? 0 : 0.5});
    while (site.sweeps < 5) {
      site_sweep(bench, &site);
      assert_only(bench, "n5", false);
    }
    bench_free(bench);
  }
}

TEST(a_port_is_blamed_and_stays_so_while_other_rails_are_swept) {
  struct bench *bench = bench_new(1, 1);
  struct site site = {.count = 4, .rails = 2};
  give(&site, (struct defect){PORT, .a = 2, .factor = 0.5});
  while (site.sweeps < 4) {
    site_sweep(bench, &site);
    assert_only(bench, "n2:ib0", false);
  }
  bench_free(bench);
}

TEST(a_mended_host_leaves_no_fault_on_the_rails_that_are_yet_to_be_swept) {
  struct bench *bench = bench_new(1, 1);
  struct site site = {.count = 8, .rails = 4};
  give(&site, (struct defect){DEVICE, .a = 2, .factor = 0.5});
  sweep_times(bench, &site, 4);
  assert_only(bench, "n2", false);
  site.defect_count = 0;
  while (site.sweeps < 9) {
    site_sweep(bench, &site);
    assert_int_equal(bench->sweep.fault_count, 0);
  }
  bench_free(bench);
}

TEST(a_tie_names_both) {
  struct bench *bench = bench_new(1, 1);
  struct site site = {.count = 2, .rails = 2};
  sweep_times(bench, &site, 2);
  give(&site, (struct defect){EVERYTHING, .factor = 0.5});
  sweep_times(bench, &site, 2);
  assert_only(bench, "n0_or_n1", false);
  bench_free(bench);
}

TEST(latency_has_a_wider_margin) {
  struct bench *bench = bench_new(1, 1);
  struct site site = {.count = 4, .rails = 1, .is_latency = true};
  give(&site, (struct defect){DEVICE, .a = 1, .factor = 0.7});
  site_sweep(bench, &site);
  assert_int_equal(bench->sweep.fault_count, 0);
  site.defects[0].factor = 0.5;
  site_sweep(bench, &site);
  assert_only(bench, "n1", false);
  assert_contains(bench->sweep.faults[0].message, " us, 2.0 times its siblings' 2.0");
  bench_free(bench);
}

static void sweep_loose_gpus(struct bench *bench, struct defect defect) {
  struct site site = {.has_gpus = true, .count = 4, .rails = 1};
  give(&site, defect);
  bench_begin(bench);
  for (int pair = 0; pair < 16; pair++) {
    if (pair / 4 == pair % 4)
      continue;
    struct link *link =
        add_transfer(bench, &site, (struct transfer){pair / 4, pair % 4, 0}, "write", "pcie");
    link->loose_siblings = true;
    link->sibling_margin = 0.25;
  }
  bench_finish(bench);
}

TEST(loose_siblings_convict_a_device_and_leave_a_pair_to_its_history) {
  struct bench *bench = bench_new(1, 1);
  for (int sweep = 0; sweep < 3; sweep++) {
    sweep_loose_gpus(bench, (struct defect){CABLE, .a = 0, .b = 1, .factor = 0.5});
    assert_int_equal(bench->sweep.fault_count, 0);
    assert_int_equal(bench->sweep.links[0].history.verdict.state, LINK_OK);
  }
  sweep_loose_gpus(bench, (struct defect){CABLE, .a = 0, .b = 1, .factor = 0.4});
  assert_only(bench, "gpu0_and_gpu1", false);
  bench_free(bench);

  bench = bench_new(1, 1);
  sweep_loose_gpus(bench, (struct defect){DEVICE, .a = 2, .factor = 0.5});
  assert_only(bench, "gpu2", false);
  bench_free(bench);
}

TEST(collectives_are_compared_over_the_same_hosts_only) {
  struct bench *bench = bench_new(1, 1);
  static const char *const host_sets[] = {"eight", "eight", "nine", "nine"};
  static const double seconds[] = {2e-6, 2e-6, 5e-6, 2e-5};
  for (int sweep = 0; sweep < 4; sweep++) {
    assert_int_equal(bench->sweep.fault_count, 0);
    bench_begin(bench);
    struct link *link = bench_link(bench, "all", "all", "barrier", "collective", seconds[sweep]);
    link->is_latency = link->meets_all = true;
    TEXT_COPY(link->hardware, host_sets[sweep]);
    sweep_pass(&bench->sweep, "all_to_all", PART_LINK, WAY_THROUGH);
    bench_finish(bench);
  }
  assert_only(bench, "all_to_all", false);
  bench_free(bench);
}

static char *state_text(const struct sweep *sweep) {
  char *text;
  size_t size;
  FILE *file = open_memstream(&text, &size);
  record_write_sweep(file, sweep, RECORD_STATE);
  assert_int_equal(fclose(file), 0);
  return text;
}

TEST(state_survives_being_written_and_read) {
  struct bench *bench = bench_new(3, 2);
  bench->noise = 0.05;
  struct site site = {.count = 4, .per_group = 2, .rails = 2};
  give(&site, (struct defect){DEVICE, .a = 1});
  for (int sweep = 0; sweep < 120; sweep++) {
    site.is_latency = sweep % 5 == 0;
    site.defects[0].factor = random_below(&bench->seed, 3) / 2.0;
    site_sweep(bench, &site);
    char *written = state_text(&bench->sweep);
    FILE *file = fmemopen(written, strlen(written), "r");
    struct error error;
    size_t line_number = 0;
    sweep_clear(&bench->sweep);
    assert_int_equal(record_read_sweep(file, &bench->sweep, RECORD_STATE, &line_number, &error),
                     RECORD_COMPLETE);
    fclose(file);
    char *again = state_text(&bench->sweep);
    assert_string_equal(again, written);
    free(written);
    free(again);
  }
  bench_free(bench);
}

TEST(the_schedule_has_every_pair_once_in_disjoint_rounds) {
  for (int count = 1; count <= 40; count++) {
    int meetings[40][40] = {{0}};
    assert_true(schedule_rounds(count) <= count);
    for (int round = 0; round < schedule_rounds(count); round++) {
      for (int member = 0; member < count; member++) {
        int partner = schedule_partner(count, round, member);
        if (partner >= 0) {
          assert_int_equal(schedule_partner(count, round, partner), member);
          meetings[member][partner]++;
        }
      }
    }
    for (int a = 0; a < count; a++)
      for (int b = 0; b < count; b++)
        assert_int_equal(meetings[a][b], a != b);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_slow_decline_of_all_links_is_one_fault_before_a_tenth_is_lost),
      cmocka_unit_test(a_fall_of_a_whole_large_fabric_is_one_fault),
      cmocka_unit_test(healthy_links_with_noise_raise_no_fault),
      cmocka_unit_test(a_host_on_the_edge_of_its_margin_keeps_one_name),
      cmocka_unit_test(a_loaded_trunk_warns_after_three_regular_sweeps_and_blames_no_host),
      cmocka_unit_test(a_trunk_that_nobody_declared_is_one_warning_with_a_hint),
      cmocka_unit_test(a_slow_or_dead_host_accounts_for_its_links_across_leaves),
      cmocka_unit_test(a_port_is_blamed_and_stays_so_while_other_rails_are_swept),
      cmocka_unit_test(a_mended_host_leaves_no_fault_on_the_rails_that_are_yet_to_be_swept),
      cmocka_unit_test(a_tie_names_both),
      cmocka_unit_test(latency_has_a_wider_margin),
      cmocka_unit_test(loose_siblings_convict_a_device_and_leave_a_pair_to_its_history),
      cmocka_unit_test(collectives_are_compared_over_the_same_hosts_only),
      cmocka_unit_test(state_survives_being_written_and_read),
      cmocka_unit_test(the_schedule_has_every_pair_once_in_disjoint_rounds),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
