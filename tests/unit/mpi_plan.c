#include "../../src/mpi/plan.h"
#include "base/name_map.h"
#include "base/schedule.h"
#include "unit.h"

#include <stdio.h>

#define MOST_MEMBERS 256

static struct error error;

struct scene {
  struct mpi_options options;
  char hosts[32];
  struct sweep sweep;
  struct plan plan;
  int steps;
};

static void begin(struct scene *self, int hosts, int per_host, uint64_t tests) {
  *self = (struct scene){.options = {.launch.ranks_per_host = per_host, .tests = tests}};
  snprintf(self->hosts, sizeof self->hosts, "n[1-%d]", hosts);
  self->options.launch.hosts.items[self->options.launch.hosts.count++] = self->hosts;
  self->plan =
      (struct plan){.fabric = fabric_new(&self->options.launch, &error), .sweep = &self->sweep};
  assert_non_null(self->plan.fabric);
}

static void assert_no_host_twice(const struct plan *plan, const struct step *step) {
  int per_host = plan->fabric->ranks_per_host, uses[MOST_MEMBERS] = {0};
  for (int i = 0; i < step->count; i++) {
    const struct task *task = &plan->tasks[step->tasks[i]];
    if (!operation_is_for_pairs(task->operation)) {
      assert_int_equal(step->count, 1);
      continue;
    }
    int from = task->src / per_host, to = task->dst / per_host;
    assert_true(plan->fabric->hosts[from].state == LINK_OK && !uses[from]++);
    assert_true(from == to || (plan->fabric->hosts[to].state == LINK_OK && !uses[to]++));
  }
}

/* Carries out the whole plan, and checks that it gives each link of a unique name one reading. */
static void run(struct scene *self, int64_t turn) {
  struct grid grid = {{2}, 1};
  assert_int_equal(
      plan_make(&self->plan, &(struct recall){.previous = &(struct sweep){0}}, &grid, turn, &error),
      0);
  for (struct step step; plan_next_step(&self->plan, &step); self->steps++) {
    assert_no_host_twice(&self->plan, &step);
    for (int i = 0; i < step.count; i++) {
      assert_false(self->sweep.links[step.tasks[i]].tried);
      link_measured(&self->sweep.links[step.tasks[i]], 1e9, DOUBT_NONE);
      self->plan.tasks[step.tasks[i]].pending = false;
    }
  }
  assert_int_equal(plan_summarize(&self->plan, &error), 0);
  json_t *names = json_object();
  for (size_t i = 0; i < self->sweep.link_count; i++) {
    const struct link *link = &self->sweep.links[i];
    char name[256];
    snprintf(name, sizeof name, "%s %s %s", link->src, link->dst, link->test);
    name_map_put(names, name, i);
    assert_true(link->tried);
  }
  assert_int_equal(json_object_size(names), self->sweep.link_count);
  json_decref(names);
}

static void end(struct scene *self) {
  fabric_free(self->plan.fabric);
  plan_clear(&self->plan);
  sweep_clear(&self->sweep);
}

TEST(all_pairs_take_two_steps_a_round) {
  static struct scene scene;
  for (int hosts = 2; hosts <= FULL_SWEEP_MAX_RANKS; hosts++) {
    begin(&scene, hosts, 1, 1 << TEST_PAIRS);
    run(&scene, 0);
    assert_int_equal(scene.sweep.link_count, hosts * (hosts - 1));
    assert_in_range(scene.steps, 2, 2 * schedule_rounds(hosts));
    end(&scene);
  }
}

static void assert_every_pair_in_time(int hosts, int per_host) {
  static struct scene scene;
  static bool seen[MOST_MEMBERS][MOST_MEMBERS];
  memset(seen, 0, sizeof seen);
  int members = hosts * per_host, count = 0;
  for (int turn = 0; turn < (members + per_host + 2) / 3; turn++) {
    begin(&scene, hosts, per_host, 1 << TEST_PAIRS);
    run(&scene, turn);
    for (const struct task *task = scene.plan.tasks; task < scene.plan.tasks + scene.plan.count;
         task++)
      if (!task->is_summary && !seen[task->src][task->dst])
        count += seen[task->src][task->dst] = true;
    end(&scene);
  }
  assert_int_equal(count, members * (members - 1));
}

TEST(a_large_fabric_measures_every_pair_in_time) {
  assert_every_pair_in_time(65, 1);
  assert_every_pair_in_time(70, 1);
  assert_every_pair_in_time(9, 8);
}

TEST(every_available_host_is_measured_whoever_is_absent) {
  static struct scene scene;
  unsigned seed = 1;
  for (int round = 0; round < 150; round++) {
    int per_host = 1 + (int)random_below(&seed, 3), hosts = 2 + (int)random_below(&seed, 80);
    begin(&scene, hosts, per_host, 1 << TEST_PAIRS | random_below(&seed, 1 << TEST_NVSHMEM));
    struct fabric *fabric = scene.plan.fabric;
    unsigned absent_percent = random_below(&seed, 100);
    for (int host = 2; host < hosts; host++)
      if (random_below(&seed, 100) < absent_percent)
        fabric_set_aside(fabric, host, host % 2 ? LINK_DOWN : LINK_SKIPPED, "is away");
    run(&scene, random_below(&seed, 1000));
    bool sends[MOST_MEMBERS] = {false};
    for (size_t i = 0; i < scene.plan.count; i++) {
      const struct task *task = &scene.plan.tasks[i];
      if (task->operation == OP_BANDWIDTH && !task->is_summary &&
          task->src / per_host != task->dst / per_host)
        sends[task->src] |= scene.sweep.links[i].reading.outcome == LINK_OK;
    }
    for (int member = 0; member < hosts * per_host; member++)
      assert_int_equal(sends[member], fabric->hosts[member / per_host].state == LINK_OK);
    end(&scene);
  }
}

TEST(collectives_are_tied_to_the_hosts_that_take_part) {
  static struct scene all, fewer;
  begin(&all, 4, 1, 1 << TEST_BARRIER);
  begin(&fewer, 4, 1, 1 << TEST_BARRIER);
  fabric_set_aside(fewer.plan.fabric, 2, LINK_SKIPPED, "is away");
  run(&all, 0);
  run(&fewer, 0);
  assert_string_not_equal(all.sweep.links[0].hardware, fewer.sweep.links[0].hardware);
  assert_true(plan_can_run(&all.plan, 0));
  fabric_set_aside(all.plan.fabric, 2, LINK_DOWN, "died");
  assert_false(plan_can_run(&all.plan, 0));
  end(&all);
  end(&fewer);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(all_pairs_take_two_steps_a_round),
      cmocka_unit_test(a_large_fabric_measures_every_pair_in_time),
      cmocka_unit_test(every_available_host_is_measured_whoever_is_absent),
      cmocka_unit_test(collectives_are_tied_to_the_hosts_that_take_part),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
