/* The port probe had one note for each port, under "parts". */
#include "upgrade.h"

#include "base/fields.h"
#include "base/parse.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define ERRORS_PER_HOUR 20
#define EARLIER_RISES 2

/* In the order of version 3's counts. */
static const char *const loss_counters[] = {"counters/link_downed", "hw_counters/link_downed",
                                            "carrier_down_count", NULL};
static const char *const link_counters[] = {"counters/symbol_error", "counters/port_rcv_errors",
                                            "statistics/rx_errors", "statistics/rx_crc_errors",
                                            NULL};
static const char *const pcie_counters[] = {"device/aer_dev_correctable", "device/aer_dev_nonfatal",
                                            NULL};

/* The fields that a port's fact has under the same keys. */
static const char *const kept_keys[] = {
    "role",        "number",         "guid",          "bus_id",   "model", "link_layer",  "was_up",
    "owner_known", "firmware_owned", "up_since_boot", "refusals", "retry", "stuck_reader"};

struct port {
  struct sweep *sweep;
  const char *name;
  const json_t *note;
  json_t *fact;
  char hardware[HARDWARE_SIZE];
  double read_wall_seconds;
};

static struct memory *memory_of(const struct port *port, const char *part, const char *name,
                                enum observation_kind kind) {
  struct observation *found = upgrade_observation(port->sweep, part, name, port->hardware, kind);
  if (!found)
    return NULL;
  found->memory.read_wall_seconds = port->read_wall_seconds;
  return &found->memory;
}

static void take_counts(const struct port *port, const char *const *files, struct memory *memory) {
  for (memory->count_count = 0; *files; files++) {
    const json_t *counter = json_object_get(port->note, *files);
    memory->counts[memory->count_count++] =
        json_is_number(counter) ? json_number_value(counter) : NAN;
    if (json_object_get(counter, "retry"))
      json_object_set(port->fact, *files, json_object_get(counter, "retry"));
  }
}

static void upgrade_rate(const struct port *port) {
  double bits_per_second = field_number(port->note, "bits_per_second");
  struct memory *memory =
      bits_per_second ? memory_of(port, port->name, "rate", OBSERVED_LEVEL) : NULL;
  if (!memory)
    return;
  memory->best = (struct level){.value = bits_per_second};
  TEXT_APPEND(memory->best.text, "", "%g Gbit/s", bits_per_second / 1e9);
  if (field_int(port->note, "lanes"))
    TEXT_APPEND(memory->best.text, " ", "(%dX)", field_int(port->note, "lanes"));
}

static void upgrade_pcie(const struct port *port, const char *card) {
  int generation = field_int(port->note, "pcie_generation");
  int width = field_int(port->note, "pcie_width");
  struct memory *memory =
      generation && width ? memory_of(port, card, "pcie", OBSERVED_LEVEL) : NULL;
  if (!memory)
    return;
  memory->best = (struct level){.value = ldexp(width, generation)};
  TEXT_APPEND(memory->best.text, "", "Gen%d x%d", generation, width);
}

static void upgrade_losses(const struct port *port) {
  struct memory *memory = memory_of(port, port->name, "flaps", OBSERVED_EVENT);
  if (!memory)
    return;
  const json_t *losses = json_object_get(port->note, "losses");
  memory->occurrence_count = 0;
  for (size_t i = 0; i < json_array_size(losses) && i < MAX_OCCURRENCES; i++) {
    const json_t *loss = json_array_get(losses, i);
    memory->occurrences[memory->occurrence_count++] =
        (struct occurrence){.wall_seconds = field_number(loss, "time"),
                            .seconds = field_number(loss, "down"),
                            .count = field_int(loss, "count"),
                            .is_accepted = *memory->accepted};
  }
  *memory->accepted = '\0';
  memory->is_ongoing = field_number(port->note, "down") > 0;
  memory->is_uncounted = field_flag(port->note, "loss_uncounted");
  take_counts(port, loss_counters, memory);
}

static const json_t *spell_field(const struct port *port, const char *name, const char *suffix) {
  char key[64];
  snprintf(key, sizeof key, "%s_%s", name, suffix);
  return json_object_get(port->note, key);
}

static void upgrade_errors(const struct port *port, const char *part, const char *name,
                           const char *const *files) {
  struct memory *memory = memory_of(port, part, name, OBSERVED_COUNTER);
  if (!memory)
    return;
  memory->rose_wall_seconds = json_number_value(spell_field(port, name, "rose"));
  memory->share_of_limit = json_number_value(spell_field(port, name, "per_hour")) / ERRORS_PER_HOUR;
  memory->rises =
      (int)fmin(fabs(json_number_value(spell_field(port, name, "rises"))), EARLIER_RISES);
  if (json_is_true(spell_field(port, name, "high")))
    memory->high_wall_seconds = memory->rose_wall_seconds;
  take_counts(port, files, memory);
}

static void upgrade_port(struct port *port) {
  char id[24];
  snprintf(id, sizeof id, "%016" PRIx64, text_digest(0, port->name, strlen(port->name)));
  snprintf(port->hardware, sizeof port->hardware, "%s/0", id);
  port->fact = json_pack("{ss sb}", "id", id, "down", field_number(port->note, "down") > 0);
  for (size_t i = 0; i < COUNT_OF(kept_keys); i++)
    json_object_set(port->fact, kept_keys[i], json_object_get(port->note, kept_keys[i]));
  struct observation *state = sweep_find_observation(port->sweep, port->name, "state");
  if (state) {
    TEXT_COPY(state->hardware, port->hardware);
    state->is_proof = true;
  }
  upgrade_rate(port);
  if (strcmp(field_text(port->note, "role"), "fabric") == 0) {
    upgrade_losses(port);
    upgrade_errors(port, port->name, "link_errors", link_counters);
    /* The first port of a device answers for its card, unless that is gone. */
    struct part_name card = part_device(port->name);
    if (field_int(port->note, "number") <= 1 && !strstr(port->name, "_at_")) {
      upgrade_pcie(port, card.text);
      upgrade_errors(port, card.text, "pcie_errors", pcie_counters);
    }
  }
  facts_put_stored(&port->sweep->facts, "port", port->name, port->fact);
}

void upgrade_version2_ports(struct sweep *sweep, json_t *notes) {
  TEXT_COPY(sweep->boot_id, field_text(notes, "boot"));
  json_t *block = json_object_get(notes, "port_block");
  if (block)
    facts_put_stored(&sweep->facts, "port_block", FACT_OF_BLOCK, json_incref(block));
  const char *name;
  json_t *note;
  json_object_foreach (json_object_get(notes, "parts"), name, note) {
    upgrade_port(
        &(struct port){sweep, name, note, .read_wall_seconds = field_number(notes, "read")});
  }
}
