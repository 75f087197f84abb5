/* What a unit learns, against a model of a device and in simulated time. */
#include "modbus/unit.h"
#include "unit.h"

#define SIZE 128

static struct device {
  uint16_t registers[SIZE];
  bool absent[SIZE];
  int longest, boundary; /* it refuses longer requests, and those that cross the boundary */
  enum mb_fault refusal;
  int truthful_words; /* if not negative, a merged reply holds zeros after so many */
  bool blocks_only, dead;
  int lost_percent;
  int blanked;         /* if not 0, a register that merged replies give as zero */
  bool pads_absent;    /* merged replies give absent registers as zero */
  double busy_seconds; /* after each request that it serves */
  bool busy_anew;      /* and after each that it answers "busy" */
  double busy_left_seconds, waited_seconds;
  int every_nth, nth_count; /* so many requests of every n fail with `refusal` */
  int requests;
  unsigned seed;
} device;

static struct mb_unit *unit;
static struct mb_value values[SIZE];
static size_t value_count;
static const struct mb_status *status;
static double now_seconds;

static bool refuses(struct mb_span span) {
  bool refused = span.count > device.longest || (device.blocks_only && span.count == 1);
  for (int at = span.address; at < span.address + span.count; at++)
    refused |= (device.absent[at] && !(device.pads_absent && span.count > 1)) ||
               (at == device.boundary && at != span.address);
  return refused;
}

static bool is_busy(double wait_seconds) {
  device.waited_seconds += wait_seconds;
  device.busy_left_seconds -= wait_seconds;
  bool busy = device.busy_left_seconds > 0;
  if (!busy || device.busy_anew)
    device.busy_left_seconds = device.busy_seconds;
  return busy;
}

static int answer(void *context, struct mb_span span, double wait_seconds, struct mb_reply *reply,
                  struct error *error) {
  (void)context;
  *reply = (struct mb_reply){.requests_sent = 1};
  if (is_busy(wait_seconds)) {
    reply->fault = MB_BUSY;
    return error_set(error, "busy");
  }
  bool failing = device.every_nth && ++device.requests % device.every_nth < device.nth_count;
  bool lost = device.dead || (int)random_below(&device.seed, 100) < device.lost_percent;
  if (lost || failing || refuses(span)) {
    reply->fault = lost ? MB_SILENT : device.refusal;
    return error_set(error, "no");
  }
  for (int i = 0; i < span.count; i++) {
    bool fake = device.truthful_words >= 0 && span.count > 1 && i >= device.truthful_words;
    fake |= span.count > 1 && device.blanked && span.address + i == device.blanked;
    fake |= device.absent[span.address + i];
    uint16_t word = fake ? 0 : device.registers[span.address + i];
    reply->data[2 * i] = word >> 8;
    reply->data[2 * i + 1] = word & 255;
  }
  return 0;
}

/* A sound device whose registers are not zero, and a unit that wants every `step`th of them. */
static void set_up(size_t count, int step, int retries) {
  struct error error;
  device = (struct device){.longest = SIZE, .refusal = MB_REFUSED, .truthful_words = -1};
  for (int at = 0; at < SIZE; at++)
    device.registers[at] = 100 + at;
  for (value_count = 0; value_count < count; value_count++)
    values[value_count] = (struct mb_value){
        .span = {MB_HOLDING_REGISTERS, (int)value_count * step, 1}, .format.bits = 16};
  const struct mb_unit_options options = {
      .limits = {step - 1, MB_MAX_REGISTERS}, .retries = retries, .read = answer};
  mb_unit_free(unit);
  unit = mb_unit_new(values, count, &options, &error);
  status = NULL;
  assert_non_null(unit);
}

struct outcome {
  int requests;
  size_t missing; /* of the values that the device has */
};

/* Fails on any wrong value. */
static struct outcome poll_after(double seconds) {
  uint64_t before = status ? status->requests : 0;
  device.busy_left_seconds -= seconds;
  device.waited_seconds = 0;
  status = mb_unit_poll(unit, now_seconds += seconds);
  struct outcome outcome = {(int)(status->requests - before), 0};
  for (size_t i = 0; i < value_count; i++) {
    const struct mb_reading *reading = mb_unit_reading(unit, i);
    if (reading->valid)
      assert_int_equal(reading->words[0], device.registers[values[i].span.address]);
    outcome.missing += !reading->valid && !device.absent[values[i].span.address];
  }
  return outcome;
}

/* The fewest requests that a poll takes once the unit has learned all it can. */
static int settled_requests(void) {
  int fewest = SIZE * 2;
  for (int i = 0; i < 20; i++) {
    struct outcome outcome = poll_after(1);
    assert_int_equal(outcome.missing, 0);
    fewest = outcome.requests < fewest ? outcome.requests : fewest;
  }
  return fewest;
}

TEST(an_absent_register_costs_one_request_more) {
  set_up(100, 1, 0);
  device.absent[37] = true;
  assert_int_equal(settled_requests(), 2);
  assert_string_equal(mb_unit_reading(unit, 37)->refusal, "no");
  device.absent[37] = false;
  assert_int_equal(poll_after(MB_MAX_BACKOFF_SECONDS).missing, 0);
  assert_int_equal(poll_after(1).requests, 1);
}

TEST(a_boundary_or_a_refused_gap_is_found_exactly) {
  set_up(100, 1, 0);
  device.boundary = 71;
  assert_int_equal(settled_requests(), 2);
  set_up(50, 2, 0);
  device.absent[31] = true;
  assert_int_equal(settled_requests(), 2);
}

TEST(what_was_learned_is_tried_again_later) {
  set_up(100, 1, 0);
  device.longest = 30;
  assert_int_equal(settled_requests(), 4);
  device.longest = SIZE;
  assert_int_equal(poll_after(MB_RELEARN_SECONDS).requests, 1);
}

TEST(refusal_by_silence_is_relearned_without_losing_a_poll) {
  set_up(20, 1, 0);
  device.longest = 1;
  device.refusal = MB_SILENT;
  poll_after(1);
  assert_int_equal(settled_requests(), 20);
  assert_int_equal(poll_after(MB_RELEARN_SECONDS).missing, 0);
}

TEST(a_device_that_is_too_busy_for_merged_reads_is_read_singly) {
  set_up(20, 1, 0);
  device.refusal = MB_BUSY;
  device.longest = 0;
  for (int i = 0; i < 3; i++)
    assert_in_range(poll_after(1).requests, 1, 20);
  assert_true(status->silent && device.waited_seconds < 2.5);
  device.longest = SIZE;
  assert_int_equal(settled_requests(), 1);
  device.longest = 1;
  assert_int_equal(settled_requests(), 20);
}

/* Every second register, with no merging across the gaps. */
static void set_up_single_reads(size_t count) {
  struct error error;
  set_up(count, 2, 0);
  mb_unit_free(unit);
  const struct mb_unit_options options = {.limits = {0, MB_MAX_REGISTERS}, .read = answer};
  unit = mb_unit_new(values, count, &options, &error);
}

TEST(the_pause_that_a_busy_device_needs_is_learned_and_unlearned) {
  const double needs[] = {0.003, 0.03, 0.2, 0.9};
  for (int i = 0; i < 16; i++) {
    int count = i % 2 ? 2 : 30;
    set_up_single_reads(count);
    device.busy_seconds = needs[i / 4];
    device.busy_anew = i & 2;
    assert_int_equal(settled_requests(), count);
    int requests = 0;
    double waited_seconds = 0;
    for (int poll = 0; poll < 200; poll++) {
      requests += poll_after(10).requests;
      waited_seconds += device.waited_seconds;
    }
    assert_true(requests < 1.1 * 200 * count);
    assert_true(waited_seconds < 200 * count * 2 * device.busy_seconds);

    device.busy_seconds = 0;
    for (int poll = 0; poll < 1100; poll++)
      poll_after(10);
    assert_true(device.waited_seconds == 0);
  }
}

TEST(busy_answers_that_no_pause_prevents_cost_no_value_and_little_time) {
  for (int nth = 2; nth <= 7; nth++) {
    for (int count = 1; count <= 8; count++) {
      set_up_single_reads(count);
      device.refusal = MB_BUSY;
      device.every_nth = nth;
      device.nth_count = nth > 4 ? 2 : 1;
      for (int poll = 0; poll < 100; poll++) {
        assert_int_equal(poll_after(1).missing, 0);
        assert_true(device.waited_seconds < 0.03 * count);
      }
    }
  }
}

TEST(one_long_busy_spell_teaches_no_pause) {
  set_up_single_reads(30);
  device.busy_left_seconds = 4;
  assert_int_equal(poll_after(1).missing, 0);
  assert_int_equal(poll_after(1).requests, 30);
  assert_true(device.waited_seconds == 0);
}

TEST(a_register_that_is_always_busy_starves_no_other) {
  for (int place = 0; place < 3; place++) {
    set_up_single_reads(3);
    device.refusal = MB_BUSY;
    device.absent[2 * place] = true;
    device.busy_seconds = 0.03;
    device.busy_anew = true;
    for (int poll = 0; poll < 50; poll++)
      assert_int_equal(poll_after(10).missing, 0);
  }
}

TEST(a_device_that_drops_every_nth_request_starves_no_value) {
  for (int nth = 2; nth <= 6; nth++) {
    for (int count = 2; count <= 6; count++) {
      set_up_single_reads(count);
      device.refusal = MB_SILENT;
      device.every_nth = nth;
      device.nth_count = 1;
      for (int poll = 0; poll < 10; poll++)
        poll_after(10);
      settled_requests();
    }
  }
}

TEST(a_dead_device_costs_one_request_and_teaches_nothing) {
  set_up(100, 1, 2);
  poll_after(1);
  device.dead = true;
  assert_int_equal(poll_after(1).requests, 3);
  for (int i = 0; i < 360; i++)
    assert_int_equal(poll_after(10).requests, 1);
  assert_false(status->up);
  device.dead = false;
  assert_int_equal(poll_after(10).missing, 0);
  assert_int_equal(poll_after(10).requests, 1);
}

TEST(a_zero_is_read_alone_until_its_register_has_been_seen_otherwise) {
  set_up(10, 1, 0);
  device.registers[0] = device.registers[4] = device.registers[9] = 0;
  assert_int_equal(settled_requests(), 4);
  device.registers[4] = device.registers[9] = 1;
  assert_int_equal(poll_after(1).requests, 2);
  device.registers[4] = device.registers[9] = 0;
  assert_int_equal(poll_after(1).requests, 3);
  assert_int_equal(poll_after(1).requests, 2);
  assert_int_equal(poll_after(MB_RELEARN_SECONDS).requests, 4);
  assert_false(status->gave_false_zero);
}

TEST(a_blanked_register_is_seen_to_change_at_once) {
  for (int blanked = 1; blanked < 10; blanked++) {
    set_up(10, 1, 0);
    device.blanked = blanked;
    device.registers[blanked] = 0;
    settled_requests();
    device.registers[blanked] = 1;
    assert_int_equal(poll_after(1).missing, 0);
  }
}

TEST(a_reply_that_turns_to_zeros_is_not_believed) {
  set_up(10, 1, 0);
  settled_requests();
  device.truthful_words = 3;
  assert_int_equal(poll_after(1).missing, 0);
}

TEST(the_padding_for_an_absent_register_is_no_value) {
  set_up(10, 1, 0);
  device.pads_absent = device.absent[4] = true;
  settled_requests();
  assert_false(mb_unit_reading(unit, 4)->valid);
}

TEST(a_change_in_a_falsely_zero_tail_is_seen_at_once) {
  for (int changed = 6; changed < 10; changed++) {
    set_up(10, 1, 0);
    device.truthful_words = 6;
    memset(device.registers + 6, 0, 4 * sizeof *device.registers);
    assert_int_equal(settled_requests(), 5);
    device.registers[changed] = 1;
    assert_int_equal(poll_after(1).missing, 0);
    assert_true(status->gave_false_zero);
  }
}

TEST(a_confirmed_zero_is_doubted_once_no_data_follows_it) {
  set_up(4, 1, 0);
  device.registers[2] = 0;
  assert_int_equal(settled_requests(), 2);
  device.truthful_words = 2;
  device.registers[2] = 1;
  device.registers[3] = 0;
  assert_int_equal(poll_after(1).missing, 0);
}

TEST(zeros_that_agree_prove_nothing) {
  for (int truthful = 0; truthful < 2; truthful++) {
    set_up(4, 1, 0);
    memset(device.registers, 0, sizeof device.registers);
    device.registers[0] = truthful;
    device.truthful_words = truthful;
    settled_requests();
    device.registers[2] = 1;
    assert_int_equal(poll_after(1).missing, 0);
    assert_true(status->gave_false_zero);
  }
}

TEST(a_device_that_serves_only_blocks_may_hold_zeros) {
  set_up(4, 1, 0);
  device.blocks_only = true;
  device.registers[1] = 0;
  assert_int_equal(settled_requests(), 1);
}

TEST(any_quirky_device_gives_all_it_has_and_nothing_wrong) {
  unsigned seed = 1;
  for (int round = 0; round < 400; round++) {
    int step = 1 + (int)random_below(&seed, 2);
    set_up(1 + random_below(&seed, 60), step, (int)random_below(&seed, 2));
    device.seed = round;
    device.longest = 1 + (int)random_below(&seed, SIZE);
    device.boundary = (int)random_below(&seed, SIZE);
    device.refusal = (enum mb_fault[]){MB_REFUSED, MB_SILENT, MB_GARBLED}[round % 3];
    device.truthful_words = random_below(&seed, 3) ? -1 : (int)random_below(&seed, 8);
    device.blanked = (int)random_below(&seed, SIZE);
    device.busy_seconds = random_below(&seed, 2) * 0.03;
    for (unsigned i = random_below(&seed, 4); i; i--)
      device.absent[random_below(&seed, SIZE)] = true;
    for (int poll = 0; poll < 60; poll++) {
      device.lost_percent = poll < 30 && round % 2 ? 10 : 0;
      device.registers[random_below(&seed, SIZE)] = random_below(&seed, 3);
      size_t missing = poll_after(10).missing;
      if (poll >= 45 || (device.refusal == MB_REFUSED && round % 2 == 0))
        assert_int_equal(missing, 0);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(an_absent_register_costs_one_request_more),
      cmocka_unit_test(a_boundary_or_a_refused_gap_is_found_exactly),
      cmocka_unit_test(what_was_learned_is_tried_again_later),
      cmocka_unit_test(refusal_by_silence_is_relearned_without_losing_a_poll),
      cmocka_unit_test(a_device_that_is_too_busy_for_merged_reads_is_read_singly),
      cmocka_unit_test(the_pause_that_a_busy_device_needs_is_learned_and_unlearned),
      cmocka_unit_test(busy_answers_that_no_pause_prevents_cost_no_value_and_little_time),
      cmocka_unit_test(one_long_busy_spell_teaches_no_pause),
      cmocka_unit_test(a_register_that_is_always_busy_starves_no_other),
      cmocka_unit_test(a_device_that_drops_every_nth_request_starves_no_value),
      cmocka_unit_test(a_dead_device_costs_one_request_and_teaches_nothing),
      cmocka_unit_test(a_zero_is_read_alone_until_its_register_has_been_seen_otherwise),
      cmocka_unit_test(a_blanked_register_is_seen_to_change_at_once),
      cmocka_unit_test(a_reply_that_turns_to_zeros_is_not_believed),
      cmocka_unit_test(the_padding_for_an_absent_register_is_no_value),
      cmocka_unit_test(a_change_in_a_falsely_zero_tail_is_seen_at_once),
      cmocka_unit_test(a_confirmed_zero_is_doubted_once_no_data_follows_it),
      cmocka_unit_test(zeros_that_agree_prove_nothing),
      cmocka_unit_test(a_device_that_serves_only_blocks_may_hold_zeros),
      cmocka_unit_test(any_quirky_device_gives_all_it_has_and_nothing_wrong),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
