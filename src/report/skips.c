#include "report/skips.h"

#include "base/name_map.h"
#include "base/text.h"

#include <string.h>

static struct skip *skip_for(struct skips *skips, const char *reason) {
  for (int i = 0; i < skips->count; i++)
    if (strcmp(skips->items[i].reason, reason) == 0)
      return &skips->items[i];
  if (skips->count == SKIPS_MAX)
    skips->items[SKIPS_MAX - 1].reason = "for further reasons, which --json lists";
  else
    skips->items[skips->count++].reason = reason;
  return &skips->items[skips->count - 1];
}

struct skips skips_find(const struct sweep *sweep) {
  struct skips skips = {0};
  json_t *measured_tests = json_object();
  for (size_t i = 0; i < sweep->link_count; i++)
    if (sweep->links[i].tried && sweep->links[i].reading.outcome != LINK_SKIPPED)
      name_map_put(measured_tests, sweep->links[i].test, i);

  json_t *named = json_object();
  for (size_t i = 0; i < sweep->link_count; i++) {
    const struct link *link = &sweep->links[i];
    if (!link->tried || link->reading.outcome != LINK_SKIPPED)
      continue;
    struct skip *skip = skip_for(&skips, link->reading.reason);
    skip->count++;
    skip->is_partial |= name_map_get(measured_tests, link->test) >= 0;
    char key[TEST_SIZE + 8];
    snprintf(key, sizeof key, "%td %s", skip - skips.items, link->test);
    if (name_map_get(named, key) < 0)
      TEXT_APPEND(skip->tests, ", ", "%s", link->test);
    name_map_put(named, key, i);
  }
  json_decref(measured_tests);
  json_decref(named);
  return skips;
}
