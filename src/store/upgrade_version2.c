/* Up to version 2 each probe kept its own past, in one object called "notes". What verdicts rest on
 * goes to the judge's memory, and the rest becomes facts. */
#include "upgrade.h"

#include "base/fields.h"
#include "base/text.h"

#include <string.h>

/* A check that was stored knows its part's name best. */
static struct observation *find(const struct sweep *sweep, const char *part, const char *name,
                                const char *hardware) {
  FOR_EACH_OBSERVATION (each, sweep) {
    if (*hardware && strcmp(each->hardware, hardware) == 0 && strcmp(each->name, name) == 0)
      return each;
  }
  return sweep_find_observation(sweep, part, name);
}

struct observation *upgrade_observation(struct sweep *sweep, const char *part, const char *name,
                                        const char *hardware, enum observation_kind kind) {
  struct error unused;
  struct observation *found = find(sweep, part, name, hardware);
  if (!found)
    found = sweep_add_observation(sweep, part, name, &unused);
  if (!found)
    return NULL;
  found->kind = kind;
  TEXT_COPY(found->hardware, hardware);
  return found;
}

static void put_copy(struct sweep *sweep, const char *type, const char *subject,
                     const json_t *note) {
  if (json_is_object(note))
    facts_put_stored(&sweep->facts, type, subject, json_deep_copy(note));
}

/* A note that is one value becomes a fact of one field. */
static void put_value(struct sweep *sweep, const char *type, const char *subject, const char *key,
                      json_t *value) {
  if (value)
    facts_put_stored(&sweep->facts, type, subject, json_pack("{sO}", key, value));
}

static void put_each_value(struct sweep *sweep, const char *type, const char *key, json_t *note) {
  const char *subject;
  json_t *value;
  json_object_foreach (note, subject, value) {
    put_value(sweep, type, subject, key, value);
  }
}

static void upgrade_settings(struct sweep *sweep, const json_t *rules) {
  put_copy(sweep, "block_settings", FACT_OF_BLOCK, rules);
  const json_t *expect = json_object_get(rules, "expect");
  for (size_t i = 0; i < json_array_size(expect); i++) {
    put_copy(sweep, "block_expect", facts_numbered(i).text, json_array_get(expect, i));
  }
}

static void upgrade_fabric(struct sweep *sweep, const json_t *notes) {
  put_value(sweep, "rotation", FACT_OF_BLOCK, "turn", json_object_get(notes, "turn"));
  put_value(sweep, "unfinished", FACT_OF_BLOCK, "from", json_object_get(notes, "unfinished_from"));
  put_value(sweep, "proven_rails", FACT_OF_BLOCK, "ports", json_object_get(notes, "proven_rails"));
  put_each_value(sweep, "host_ports", "ports", json_object_get(notes, "ports"));
  put_each_value(sweep, "waiting", "since", json_object_get(notes, "waiting_since"));
  const char *host;
  json_t *note;
  json_object_foreach (json_object_get(notes, "power_saving"), host, note) {
    put_copy(sweep, "power_saving", host, note);
  }
}

static void upgrade_nccl(struct sweep *sweep, json_t *notes) {
  enum { VIA_GPUDIRECT = 1 << 4, VIA_NVLS = 1 << 5 };
  const char *name;
  json_t *note;
  json_object_foreach (notes, name, note) {
    if (text_starts_with(name, "nccl") && json_object_get(note, "probe_seconds"))
      put_copy(sweep, "nccl_size", name, note);
  }
  put_copy(sweep, "nccl_metrics", FACT_OF_BLOCK, json_object_get(notes, "nccl_metrics"));
  json_object_foreach (json_object_get(notes, "nccl_transports"), name, note) {
    if (json_integer_value(note) & VIA_GPUDIRECT)
      put_value(sweep, "nccl_gpudirect", name, "used", json_true());
    if (json_integer_value(note) & VIA_NVLS)
      put_value(sweep, "nccl_nvls", name, "used", json_true());
  }
}

void upgrade_version2(struct sweep *sweep, json_t *notes) {
  sweep->health_is_costly = field_flag(notes, "health_is_costly");
  upgrade_settings(sweep, json_object_get(notes, "rules"));
  upgrade_fabric(sweep, notes);
  upgrade_nccl(sweep, notes);
  upgrade_version2_gpus(sweep, notes);
  upgrade_version2_ports(sweep, notes);
}
