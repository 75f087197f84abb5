/* What a poll publishes when a device says two things of one value. */
#include "../../src/modbus/tally.h"
#include "unit.h"

#define GAP (-1)

static struct mb_tally tally;

static void set_up(const char *type) {
  struct error error;
  tally = (struct mb_tally){0};
  assert_int_equal(mb_format_set_type(&tally.value.format, type, &error), 0);
}

static void set_up_flag(int bit) {
  set_up("Uint32");
  tally.value.format.first_bit = bit;
  tally.value.format.field_bits = 1;
  tally.value.is_flag = true;
}

static struct mb_words words_of(uint32_t pattern) {
  return (struct mb_words){{pattern >> 16, pattern & 0xffff}};
}

static int64_t end_poll(bool settled) {
  mb_tally_close(&tally, settled);
  if (!tally.reading.valid)
    return GAP;
  return (int64_t)tally.reading.words[0] << 16 | tally.reading.words[1];
}

static int64_t poll_once(uint32_t reply) {
  mb_tally_add(&tally, words_of(reply));
  return end_poll(true);
}

static int64_t poll_twice(uint32_t first, uint32_t second) {
  mb_tally_add(&tally, words_of(first));
  return poll_once(second);
}

TEST(a_second_reply_replaces_only_a_zero) {
  set_up("Uint32");
  assert_int_equal(poll_twice(0x00010000, 0), 0x00010000);
  assert_int_equal(poll_twice(0, 4), 4);
  assert_int_equal(poll_twice(0x00010000, 0x00010004), 0x00010004);
  assert_int_equal(poll_once(0), 0);
}

TEST(halves_of_two_replies_are_never_joined) {
  set_up("Uint32");
  assert_int_equal(poll_twice(0x00010000, 0x0000ffff), 0x00010000);
  assert_int_equal(poll_twice(0x00010000, 0x00020003), 0x00020003);
  set_up("Int32");
  assert_int_equal(poll_twice(0xffff0000, 5), 5);
  set_up("Float");
  assert_int_equal(poll_twice(0x00008123, 0x43660000), 0x43660000);
  assert_int_equal(poll_twice(0x00008123, 0), 0);
  assert_int_equal(poll_once(0), 0);
}

TEST(a_second_alarm_in_a_word_follows_in_the_next_poll_or_not_at_all) {
  set_up("Uint32");
  assert_int_equal(poll_twice(0x00010000, 4), 0x00010000);
  assert_int_equal(poll_once(0), 4);
  assert_int_equal(poll_once(0), 0);
  assert_int_equal(poll_twice(100, 101), 100);
  assert_int_equal(poll_once(102), 102);
  assert_int_equal(poll_once(0), 0);
}

TEST(a_late_measurement_shows_only_in_place_of_a_zero) {
  set_up("Uint32");
  mb_tally_add_late(&tally, words_of(100));
  assert_int_equal(end_poll(false), GAP);
  assert_int_equal(poll_once(101), 101);
  mb_tally_add_late(&tally, words_of(1));
  assert_int_equal(poll_once(0), 1);
  assert_int_equal(poll_once(0), 0);
}

TEST(a_flag_shows_once_even_if_the_device_never_answers_again) {
  set_up_flag(16);
  mb_tally_add_late(&tally, words_of(0x00010000));
  assert_int_equal(end_poll(false), 0x00010000);
  assert_int_equal(end_poll(false), GAP);
  mb_tally_add(&tally, words_of(0x00010000));
  assert_int_equal(end_poll(false), 0x00010000);
  mb_tally_add(&tally, words_of(0x00020000));
  assert_int_equal(end_poll(false), GAP);
}

TEST(no_data_is_neither_an_alarm_nor_a_zero) {
  struct error error;
  set_up_flag(16);
  mb_format_add_marker(&tally.value.format, "0xFFFFFFFF", &error);
  assert_int_equal(poll_twice(0xffffffff, 0x00010000), 0x00010000);
  assert_int_equal(poll_twice(0x00010000, 0xffffffff), 0x00010000);
  assert_int_equal(poll_twice(0xffffffff, 0), 0xffffffff);
  set_up("Uint32");
  mb_format_add_marker(&tally.value.format, "0xFFFFFFFF", &error);
  assert_int_equal(poll_twice(0xffff0000, 0xffffffff), 0xffffffff);
  assert_int_equal(poll_once(0), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_second_reply_replaces_only_a_zero),
      cmocka_unit_test(halves_of_two_replies_are_never_joined),
      cmocka_unit_test(a_second_alarm_in_a_word_follows_in_the_next_poll_or_not_at_all),
      cmocka_unit_test(a_late_measurement_shows_only_in_place_of_a_zero),
      cmocka_unit_test(a_flag_shows_once_even_if_the_device_never_answers_again),
      cmocka_unit_test(no_data_is_neither_an_alarm_nor_a_zero),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
