#include "known.h"

#include "base/text.h"

#include <string.h>
#include <sys/param.h>

const struct gauge gpu_count_gauge = {"count", OBSERVED_LEVEL, .is_vital = true};

static const struct message_field fields[] = {
    {"uuid", &text_field, MEMBER_OF(struct known_gpu, uuid)},
    {"bus_id", &text_field, MEMBER_OF(struct known_gpu, bus_id)},
    {"switched", &flag_field, MEMBER_OF(struct known_gpu, is_switched)},
    {0},
};
static const struct fact_type gpu_type = {"gpu", sizeof(struct known_gpu), fields};

void gpu_known_load(struct gpu_machine *machine, const struct run *run) {
  int count = 0;
  while (count < GPU_MAX && facts_get(&run->sweep->facts, &gpu_type, facts_numbered(count).text,
                                      &machine->known[count]))
    count++;
  machine->known_count = count;
  machine->expected_count =
      (int)MIN(recall_best(run->recall, &gpu_count_gauge, GPU_COUNT_HARDWARE), count);
}

const struct gpu *gpu_by_uuid(const struct gpu_machine *machine, const char *uuid) {
  for (const struct gpu *gpu = machine->gpus; gpu < machine->gpus + machine->count; gpu++)
    if (strcmp(gpu->status.uuid, uuid) == 0)
      return gpu;
  return NULL;
}

void gpu_known_save(const struct gpu_machine *machine, struct facts *facts) {
  if (machine->count < (machine->is_partial ? machine->known_count : machine->expected_count))
    return;
  int count = 0;
  for (const struct gpu *gpu = machine->gpus; count < machine->count; gpu++) {
    struct known_gpu known = {.is_switched = gpu->has_met_switch};
    TEXT_COPY(known.uuid, gpu->status.uuid);
    TEXT_COPY(known.bus_id, gpu->status.bus_id);
    facts_put(facts, &gpu_type, facts_numbered(count++).text, &known);
  }
  for (int i = 0; i < machine->known_count && count < machine->known_count; i++)
    if (!gpu_by_uuid(machine, machine->known[i].uuid))
      facts_put(facts, &gpu_type, facts_numbered(count++).text, &machine->known[i]);
}

void gpu_known_list(const struct gpu_machine *machine, struct gpu_hello_request *hello) {
  hello->known_count = machine->expected_count ? machine->expected_count : machine->known_count;
  for (int i = 0; i < hello->known_count; i++)
    TEXT_COPY(hello->known_uuids[i], machine->known[i].uuid);
}

void gpu_known_identify(struct gpu_machine *machine) {
  for (int i = 0; i < machine->count && i < machine->known_count; i++) {
    struct gpu *gpu = &machine->gpus[i];
    if (gpu->is_described || gpu_by_uuid(machine, machine->known[i].uuid))
      continue;
    TEXT_COPY(gpu->status.uuid, machine->known[i].uuid);
    TEXT_COPY(gpu->status.bus_id, machine->known[i].bus_id);
  }
}
