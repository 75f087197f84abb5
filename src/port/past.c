#include "past.h"

#include "base/fields.h"
#include "base/text.h"
#include "memory.h"
#include "sysfs/file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* With no news, the time of the last sweep is stored this often. */
#define REFRESH_SECONDS 600
/* A block that has not run for so long is no longer in collectd.conf. */
#define BLOCK_KEPT_SECONDS (7 * 86400.0)

/* An operator who accepts a flap has mended the cable, so the count starts again. */
static void forget_accepted_losses(struct port_memory *memory, const struct sweep *previous) {
  for (size_t i = 0; i < previous->check_count; i++) {
    const struct check *check = &previous->checks[i];
    if (*check->accepted && strcmp(check->name, "flaps") == 0 &&
        strcmp(check->part, memory->name) == 0)
      memory->loss_count = 0;
  }
}

static void load_block(struct port_past *past, const json_t *block, double now) {
  past->has_block = block && now - field_number(block, "time") < BLOCK_KEPT_SECONDS;
  if (!past->has_block)
    return;
  TEXT_COPY(past->block.named, field_text(block, "ports"));
  TEXT_COPY(past->block.ignored, field_text(block, "ignore"));
  past->block.count = field_int(block, "count");
}

int port_past_load(struct port_past *past, const struct run *run, struct error *error) {
  const json_t *notes = run->sweep->notes;
  json_t *parts = json_object_get(notes, "parts");
  *past = (struct port_past){.read_wall_seconds = field_number(notes, "read")};
  load_block(past, json_object_get(notes, "port_block"), run->sweep->wall_seconds);
  TEXT_COPY(past->boot_id, sysfs_read("/proc/sys/kernel/random", "boot_id").text);
  bool has_rebooted = strcmp(past->boot_id, field_text(notes, "boot")) != 0;

  struct port_memories *memories = &past->memories;
  memories->items = calloc(json_object_size(parts) + 1, sizeof *memories->items);
  if (!memories->items)
    return error_no_memory(error);
  const char *name;
  const json_t *object;
  json_object_foreach (parts, name, object) {
    if (memories->count == PORT_MAX)
      break;
    struct port_memory *memory = &memories->items[memories->count++];
    port_memory_decode(name, object, memory);
    forget_accepted_losses(memory, run->previous);
    if (has_rebooted)
      memory->watch = port_watch_new();
  }
  return 0;
}

/* Returns whether that changed the note. */
static bool set_note(json_t *notes, const char *key, json_t *value) {
  bool is_news = !json_equal(json_object_get(notes, key), value);
  json_object_set_new(notes, key, value);
  return is_news;
}

static bool save_block(const struct port_past *past, struct run *run) {
  const struct port_choice *choice = &((const struct port_options *)run->options)->choice;
  json_object_set_new(run->sweep->notes, "port_block",
                      json_pack("{ss ss si sI}", "ports", choice->named, "ignore", choice->ignored,
                                "count", choice->count, "time",
                                (json_int_t)run->sweep->wall_seconds));
  return !past->has_block || strcmp(choice->named, past->block.named) != 0 ||
         strcmp(choice->ignored, past->block.ignored) != 0 || choice->count != past->block.count;
}

void port_past_save(const struct port_past *past, const struct port_host *host, struct run *run) {
  json_t *notes = run->sweep->notes;
  json_t *parts = json_object();
  FOR_EACH_PORT(port, host) {
    json_object_set_new(parts, port->name, port_memory_encode(&port->memory));
  }
  bool has_news = fabs(host->wall_seconds - past->read_wall_seconds) > REFRESH_SECONDS;
  has_news |= set_note(notes, "parts", parts);
  has_news |= set_note(notes, "boot", json_string(past->boot_id));
  if (run->options->plugin)
    has_news |= save_block(past, run);
  if (has_news)
    json_object_set_new(notes, "read", json_integer((json_int_t)host->wall_seconds));
  run->sweep->has_news = has_news;
}

void port_past_clear(struct port_past *past) {
  free(past->memories.items);
  *past = (struct port_past){0};
}
