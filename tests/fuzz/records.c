/* Input: stored state, and then saved sweeps to judge after it. Whatever is accepted must be
 * judged, and the state that results must read back whole: otherwise the next run would set it
 * aside. */
#include "fuzz.h"
#include "model/record.h"
#include "verdict/judge.h"

#include <string.h>

static void require_round_trip(const struct sweep *sweep) {
  char *text;
  size_t size;
  FILE *file = open_memstream(&text, &size);
  record_write_sweep(file, sweep, RECORD_STATE);
  fclose(file);

  struct sweep again = {0};
  struct error error;
  enum record_result result = RECORD_MORE;
  for (char *rest = text; rest && result == RECORD_MORE;)
    result = record_read_line(strsep(&rest, "\n"), &again, RECORD_STATE, &error);
  REQUIRE(result == RECORD_COMPLETE);
  size_t kept = 0;
  for (size_t i = 0; i < sweep->link_count; i++)
    kept += !sweep->links[i].transient;
  REQUIRE(again.link_count >= kept && again.observation_count <= sweep->observation_count &&
          again.fault_count == sweep->fault_count);
  free(text);
  sweep_clear(&again);
}

static void judge(struct sweep *sweep, const struct sweep *previous) {
  static const struct rules rules = {.drop_percent = 7, .hits = 2};
  struct error error;
  REQUIRE(sweep_inherit(sweep, previous, &error) == 0);
  REQUIRE(judge_sweep(sweep, previous, &rules, &error) == 0);
  require_round_trip(sweep);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *text = strndup((const char *)data, size), *rest = text;
  struct sweep previous = {0}, sweep = {0};
  enum record_scope scope = RECORD_STATE;
  enum record_result result = RECORD_MORE;
  while (rest && (result == RECORD_MORE || result == RECORD_COMPLETE)) {
    struct error error = {""};
    result = record_read_line(strsep(&rest, "\n"), &sweep, scope, &error);
    REQUIRE(result != RECORD_BAD || *error.message);
    if (result != RECORD_COMPLETE)
      continue;
    if (scope == RECORD_SWEEP)
      judge(&sweep, &previous);
    sweep_clear(&previous);
    previous = sweep;
    sweep = (struct sweep){0};
    scope = RECORD_SWEEP;
  }
  sweep_clear(&previous);
  sweep_clear(&sweep);
  free(text);
  return 0;
}
