/* The GPU probe's notes each had an entry for a GPU's UUID. */
#include "upgrade.h"

#include "base/fields.h"
#include "base/parse.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* In the order of version 3's counts. */
static const char *const counter_names[] = {"pcie_replay",
                                            "pcie_replay_rollover",
                                            "pcie_nak_received",
                                            "pcie_nak_sent",
                                            "pcie_receiver",
                                            "pcie_bad_tlp",
                                            "pcie_bad_dllp",
                                            "pcie_lcrc",
                                            "pcie_lane",
                                            "pcie_fatal",
                                            "pcie",
                                            "nvlink_replay",
                                            "nvlink_recovery",
                                            "nvlink_crc",
                                            "nvlink_receive",
                                            "nvlink_symbol",
                                            "nvlink_tx",
                                            "nvlink_rx",
                                            "c2c_crc",
                                            "c2c_replay",
                                            "c2c_repeated_replay"};

#define CORRECTED_XID 121

/* The name that the GPU had last. One that has none is known by its UUID. */
static const char *name_of(const struct sweep *sweep, const char *uuid) {
  for (size_t i = 0; i < json_array_size(sweep->records); i++) {
    const json_t *record = json_array_get(sweep->records, i);
    if (strcmp(field_text(record, "uuid"), uuid) == 0)
      return field_text(record, "name");
  }
  FOR_EACH_OBSERVATION (each, sweep) {
    if (strcmp(each->hardware, uuid) == 0)
      return each->part;
  }
  return uuid;
}

static struct observation *of_gpu(struct sweep *sweep, const char *uuid, const char *name,
                                  enum observation_kind kind) {
  char part[PART_SIZE];
  TEXT_COPY(part, name_of(sweep, uuid));
  return upgrade_observation(sweep, part, name, uuid, kind);
}

static void set_best(const struct sweep *sweep, struct observation *level, double best) {
  if (!level)
    return;
  level->memory.best.value = best;
  level->memory.read_wall_seconds = sweep->wall_seconds;
}

static void upgrade_inventory(struct sweep *sweep, const json_t *notes) {
  const json_t *known = json_object_get(notes, "count");
  for (size_t i = 0; i < json_array_size(known); i++) {
    const json_t *gpu = json_array_get(known, i);
    const json_t *links =
        json_object_get(json_object_get(notes, "nvlinks"), field_text(gpu, "uuid"));
    facts_put_stored(&sweep->facts, "gpu", facts_numbered(i).text,
                     json_pack("{ss ss sb}", "uuid", field_text(gpu, "uuid"), "bus_id",
                               field_text(gpu, "bus_id"), "switched",
                               field_flag(links, "switched")));
  }
  if (json_array_size(known))
    set_best(sweep, upgrade_observation(sweep, "missing_gpu", "count", "node", OBSERVED_LEVEL),
             (double)json_array_size(known));
  if (field_flag(notes, "fabric_manager"))
    facts_put_stored(&sweep->facts, "fabric_manager", "nvlink_fabric",
                     json_pack("{sb}", "is_needless", true));
}

static void upgrade_nvlinks(struct sweep *sweep, const char *uuid, const json_t *note) {
  set_best(sweep, of_gpu(sweep, uuid, "nvlinks", OBSERVED_LEVEL), field_number(note, "count"));
  const char *peer;
  json_t *links;
  json_object_foreach (json_object_get(note, "direct"), peer, links) {
    struct part_name pair = part_pair_name(name_of(sweep, uuid), name_of(sweep, peer));
    set_best(sweep,
             upgrade_observation(sweep, pair.text, "nvlinks",
                                 observation_pair_hardware(uuid, peer).text, OBSERVED_LEVEL),
             json_number_value(links));
  }
}

static void upgrade_pcie(struct sweep *sweep, const char *uuid, const json_t *note) {
  set_best(sweep, of_gpu(sweep, uuid, "pcie_width", OBSERVED_LEVEL), field_number(note, "width"));
  set_best(sweep, of_gpu(sweep, uuid, "pcie_generation", OBSERVED_LEVEL),
           field_number(note, "generation"));
}

static void upgrade_c2c(struct sweep *sweep, const char *uuid, const json_t *note) {
  set_best(sweep, of_gpu(sweep, uuid, "c2c_links", OBSERVED_LEVEL), json_number_value(note));
}

static void upgrade_counters(struct sweep *sweep, const char *uuid, const json_t *note) {
  struct observation *errors = of_gpu(sweep, uuid, "link_errors", OBSERVED_COUNTER);
  if (!errors)
    return;
  struct memory *memory = &errors->memory;
  for (size_t i = 0; i < COUNT_OF(counter_names); i++)
    memory->counts[i] = field_number(json_object_get(note, "counts"), counter_names[i]);
  memory->count_count = COUNT_OF(counter_names);
  memory->read_wall_seconds = field_number(note, "time");
  memory->rose_wall_seconds = memory->high_wall_seconds = field_number(note, "burst_time");
}

static bool is_accepted(const struct observation *check) {
  return check && observation_is_accepted(check);
}

/* An Xid had two checks, "xid" for the fault and "recent_xid" for the warning, of which a paused
 * sweep stored only those that stood. One from the kernel's log had no note, and the log gives it
 * again. */
static void upgrade_xid(struct sweep *sweep, const char *uuid, const json_t *note) {
  struct observation *xid = of_gpu(sweep, uuid, "xid", OBSERVED_EVENT);
  if (!xid)
    return;
  struct memory *memory = &xid->memory;
  struct observation *warning = sweep_find_observation(sweep, xid->part, "recent_xid");
  bool fault_is_accepted = is_accepted(xid);
  bool is_silenced = fault_is_accepted || is_accepted(warning);
  if (warning && !verdict_is_in_doubt(&memory->fault) && *warning->message) {
    TEXT_COPY(xid->message, warning->message);
    TEXT_COPY(xid->signature, warning->signature);
  }
  if (warning) {
    memory->warning = warning->memory.warning;
    warning->memory = memory_new();
    warning->seen = LINK_UNKNOWN;
  }
  *memory->accepted = '\0';
  if (!note && !is_silenced)
    return;
  double end_wall_seconds = sweep->wall_seconds + sweep->duration_seconds;
  memory->occurrences[0] = (struct occurrence){
      .wall_seconds = is_silenced ? end_wall_seconds : field_number(note, "time"),
      .count = 1,
      .is_accepted = is_silenced};
  memory->occurrence_count = 1;
  memory->last_is_grave = field_int(note, "code") != CORRECTED_XID && !fault_is_accepted;
  memory->read_wall_seconds = sweep->wall_seconds;
  TEXT_COPY(memory->last_event, xid->signature);
  if (!*memory->last_event)
    TEXT_APPEND(memory->last_event, "", "the driver reported Xid %d", field_int(note, "code"));
}

static void upgrade_xids(struct sweep *sweep, json_t *notes) {
  json_t *uuids = json_object();
  json_object_update(uuids, notes);
  FOR_EACH_OBSERVATION (each, sweep) {
    if (*each->hardware &&
        (strcmp(each->name, "xid") == 0 || strcmp(each->name, "recent_xid") == 0))
      json_object_set_new(uuids, each->hardware, json_null());
  }
  for (void *at = json_object_iter(uuids); at; at = json_object_iter_next(uuids, at))
    upgrade_xid(sweep, json_object_iter_key(at), json_object_get(notes, json_object_iter_key(at)));
  json_decref(uuids);
}

void upgrade_version2_gpus(struct sweep *sweep, json_t *notes) {
  static const struct {
    const char *name;
    void (*upgrade)(struct sweep *sweep, const char *uuid, const json_t *note);
  } sections[] = {{"nvlinks", upgrade_nvlinks},
                  {"pcie_width", upgrade_pcie},
                  {"c2c_links", upgrade_c2c},
                  {"link_errors", upgrade_counters}};
  upgrade_inventory(sweep, notes);
  for (size_t i = 0; i < COUNT_OF(sections); i++) {
    const char *uuid;
    json_t *note;
    json_object_foreach (json_object_get(notes, sections[i].name), uuid, note) {
      sections[i].upgrade(sweep, uuid, note);
    }
  }
  upgrade_xids(sweep, json_object_get(notes, "recent_xid"));
}
