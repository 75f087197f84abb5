#include "base/parse.h"
#include "base/text.h"
#include "launch/hosts.h"
#include "unit.h"

#include <ctype.h>

static struct error error;

static void assert_expands(const char *text, const char *expected) {
  json_t *names = json_array();
  char joined[512] = "";
  assert_int_equal(hosts_expand(text, names, &error), 0);
  for (size_t i = 0; i < json_array_size(names); i++)
    TEXT_APPEND(joined, " ", "%s", json_string_value(json_array_get(names, i)));
  assert_string_equal(joined, expected);
  json_decref(names);
}

TEST(ranges_expand_as_in_slurm) {
  assert_expands("n[08-11]", "n08 n09 n10 n11");
  assert_expands("n[9-10,007],login", "n9 n10 n007 login");
  assert_expands("r[1-2]n[1,3]-ib.example.org", "r1n1-ib.example.org r1n3-ib.example.org "
                                                "r2n1-ib.example.org r2n3-ib.example.org");
  assert_expands(" a, b\r\nc[ 1 - 2 , 4 ],", "a b c1 c2 c4");
  assert_expands("10.0.0.[1-2]", "10.0.0.1 10.0.0.2");
}

TEST(bad_lists_are_refused) {
  const char *const bad[] = {"",
                             " ,",
                             "n[",
                             "n[]",
                             "n[1-]",
                             "n[2-1]",
                             "n[1,]",
                             "n[a]",
                             "n1]",
                             "n[[1]]",
                             "-n",
                             ".n",
                             "n:2",
                             "user@n",
                             "/etc/x",
                             "n[1-8193]",
                             "n[1-99][1-99]",
                             "n[12345678901]"};
  for (size_t i = 0; i < COUNT_OF(bad); i++) {
    json_t *names = json_array();
    if (hosts_expand(bad[i], names, &error) == 0)
      fail_msg("took \"%s\"", bad[i]);
    json_decref(names);
  }
}

TEST(no_text_gives_a_name_that_a_shell_or_a_launcher_could_misread) {
  static const char letters[] = "ab1290[][],,--._ ;$/:`'\n\xc3";
  unsigned seed = 1;
  int taken = 0;
  for (int scene = 0; scene < 100000; scene++) {
    char text[12] = "";
    for (unsigned i = 0, length = random_below(&seed, sizeof text); i < length; i++)
      text[i] = letters[random_below(&seed, sizeof letters - 1)];
    json_t *names = json_array();
    taken += hosts_expand(text, names, &error) == 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
      const char *name = json_string_value(json_array_get(names, i));
      assert_true(isalnum((unsigned char)*name) && !name[strspn(name, "ab0123456789._-")]);
    }
    json_decref(names);
  }
  assert_true(taken > 1000);
}

static void assert_compresses(const char *text, const char *expected) {
  json_t *names = json_array();
  assert_int_equal(hosts_expand(text, names, &error), 0);
  char *list = hosts_compress(names);
  assert_string_equal(list, expected);
  free(list);
  json_decref(names);
}

TEST(names_are_written_as_slurm_does) {
  assert_compresses("n3", "n3");
  assert_compresses("n3 n5 n6 n7 login", "n[3,5-7],login");
  assert_compresses("n08 n09 n10 n011 r1n1 r2n1", "n[08-10,011],r1n1,r2n1");
  assert_compresses("n9 n10", "n[9-10]");
}

TEST(a_compressed_list_expands_to_the_same_names) {
  static const char *const stems[] = {"n", "n0", "n9", "a-", "n12345678"};
  unsigned seed = 1;
  for (int scene = 0; scene < 5000; scene++) {
    json_t *names = json_array(), *again = json_array();
    for (unsigned count = 1 + random_below(&seed, 8); count; count--)
      json_array_append_new(names, json_sprintf("%s%u", stems[random_below(&seed, COUNT_OF(stems))],
                                                random_below(&seed, 12)));
    char *list = hosts_compress(names);
    assert_int_equal(hosts_expand(list, again, &error), 0);
    if (!json_equal(names, again))
      fail_msg("%s", list);
    free(list);
    json_decref(names);
    json_decref(again);
  }
}

TEST(labels_are_short_and_unambiguous) {
  char label[ENDPOINT_SIZE];
  assert_int_equal(hosts_label("GPU-07.Example.org", label, &error), 0);
  assert_string_equal(label, "gpu-07");
  assert_int_equal(hosts_label("10.1.2.3", label, &error), 0);
  assert_string_equal(label, "10.1.2.3");
  const char *const bad[] = {"All", "host.example.org", "a_to_b", "a_and_b"};
  for (size_t i = 0; i < COUNT_OF(bad); i++)
    assert_int_equal(hosts_label(bad[i], label, &error), -1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(ranges_expand_as_in_slurm),
      cmocka_unit_test(bad_lists_are_refused),
      cmocka_unit_test(no_text_gives_a_name_that_a_shell_or_a_launcher_could_misread),
      cmocka_unit_test(names_are_written_as_slurm_does),
      cmocka_unit_test(a_compressed_list_expands_to_the_same_names),
      cmocka_unit_test(labels_are_short_and_unambiguous),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
