/* Against a unit that answers in order, however late, and loses what it likes. */
#include "../../src/modbus/backlog.h"
#include "unit.h"

#define REQUESTS 200

TEST(a_reply_is_certain_only_if_it_answers_the_newest_request) {
  unsigned seed = 1;
  int certain = 0;
  for (int round = 0; round < 2000; round++) {
    struct mb_backlog backlog = {0};
    struct mb_shape requests[REQUESTS];
    struct mb_span spans[REQUESTS];
    unsigned stall_percent = random_below(&seed, 90);
    for (int sent = 0, next = 0; sent < REQUESTS; sent++) {
      requests[sent] = (struct mb_shape){3 + random_below(&seed, 2), 2 << random_below(&seed, 7)};
      spans[sent] = (struct mb_span){requests[sent].function, random_below(&seed, 2), 1};
      mb_backlog_add(&backlog, requests[sent], spans[sent], 0);
      for (; next <= sent && random_below(&seed, 100) >= stall_percent; next++) {
        struct mb_shape reply = requests[next];
        if (random_below(&seed, 5) == 0)
          continue;
        if (random_below(&seed, 5) == 0)
          reply.size = MB_ANY_SIZE;
        struct mb_span owed = mb_backlog_owed(&backlog, reply).span;
        assert_true(!owed.count || mb_span_compare(&owed, &spans[next]) == 0);
        assert_true(mb_backlog_settle(&backlog, reply));
        assert_true(next == sent || !mb_backlog_is_empty(&backlog));
        certain += mb_backlog_is_empty(&backlog);
      }
    }
  }
  assert_true(certain > 2000 * REQUESTS / 10);
}

TEST(one_reply_of_another_shape_ends_an_outage_of_any_length) {
  struct mb_backlog backlog = {0};
  for (int i = 0; i < 100000; i++)
    mb_backlog_add(&backlog, (struct mb_shape){3, 2 + 2 * (i % 4)}, MB_NO_SPAN, 0);
  assert_false(mb_backlog_settle(&backlog, (struct mb_shape){4, 2}));
  mb_backlog_add(&backlog, (struct mb_shape){4, 2}, MB_NO_SPAN, 0);
  assert_true(mb_backlog_owed(&backlog, (struct mb_shape){3, 2}).count);
  assert_true(mb_backlog_settle(&backlog, (struct mb_shape){4, MB_ANY_SIZE}));
  assert_true(mb_backlog_is_empty(&backlog));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_reply_is_certain_only_if_it_answers_the_newest_request),
      cmocka_unit_test(one_reply_of_another_shape_ends_an_outage_of_any_length),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
