#include "xids.h"

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "observe.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DAY_SECONDS 86400
#define LOG_MARK "NVRM: Xid (PCI:"
/* The most that /dev/kmsg gives in one read, which is one record. */
#define LOG_RECORD_SIZE 8192

/* From NVIDIA's Xid catalogue. */
static const struct link_xid {
  int first, last;
  const char *words;
  bool is_corrected;
} link_xids[] = {
    {74, 74, "an NVLink error", false},        {79, 79, "the GPU has fallen off the bus", false},
    {121, 121, "a corrected C2C error", true}, {136, 136, "an NVLink failed to train", false},
    {144, 150, "an NVLink error", false},      {155, 155, "an NVLink error", false},
    {167, 167, "a fatal PCIe timeout", false},
};

static int kernel_log = -1;

struct sighting {
  int code; /* 0 for none */
  double wall_seconds;
};

static const struct link_xid *find_link_xid(long code) {
  for (size_t i = 0; i < COUNT_OF(link_xids); i++)
    if (code >= link_xids[i].first && code <= link_xids[i].last)
      return &link_xids[i];
  return NULL;
}

void gpu_xids_open_kernel_log(void) {
  if (kernel_log < 0)
    kernel_log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

void gpu_xids_collect(struct gpu_machine *machine, struct gpu_client *client) {
  struct gpu_xids_reply reply;
  struct error unused;
  if (!client->worker ||
      gpu_client_call(client, &gpu_call_xids, NULL, 0, &reply, &unused) != CALL_ANSWERED)
    return;
  for (const struct gpu_xid_event *event = reply.events; event < reply.events + reply.count;
       event++)
    if (event->gpu >= 0 && event->gpu < machine->count && find_link_xid(event->code))
      machine->gpus[event->gpu].live_xid = event->code;
}

/* "4,1042,5140900,-;NVRM: Xid (PCI:0000:3b:00): 79, pid=..." has microseconds since the boot. */
static void read_record(const struct gpu_machine *machine, const char *record,
                        struct sighting latest[GPU_MAX]) {
  const char *mark = strchr(record, ';'), *sequence = strchr(record, ',');
  const char *stamp = sequence ? strchr(sequence + 1, ',') : NULL;
  if (!mark || !stamp || strncmp(mark + 1, LOG_MARK, strlen(LOG_MARK)) != 0)
    return;
  const char *bus_id = mark + 1 + strlen(LOG_MARK), *end = strstr(bus_id, "): ");
  long code = end ? strtol(end + strlen("): "), NULL, 10) : 0;
  double age_seconds = clock_monotonic_seconds() - strtod(stamp + 1, NULL) / 1e6;
  for (int i = 0; i < machine->count && find_link_xid(code); i++) {
    const char *own = machine->gpus[i].status.bus_id;
    if (*own && strncasecmp(own, bus_id, strcspn(own, ".")) == 0)
      latest[i] = (struct sighting){(int)code, clock_wall_seconds() - age_seconds};
  }
}

static void read_kernel_log(const struct gpu_machine *machine, struct sighting latest[GPU_MAX]) {
  char records[LOG_RECORD_SIZE + 1];
  if (kernel_log < 0 || lseek(kernel_log, 0, SEEK_SET) < 0)
    return;
  for (;;) {
    ssize_t size = read(kernel_log, records, LOG_RECORD_SIZE);
    /* The kernel has overwritten the next record, and goes on with the oldest that it has. */
    if (size < 0 && errno == EPIPE)
      continue;
    if (size <= 0)
      return;
    records[size] = '\0';
    for (char *rest = records; rest;)
      read_record(machine, strsep(&rest, "\n"), latest);
  }
}

static void describe(struct observation *xid) {
  double age_seconds = fmax(clock_wall_seconds() - xid->events.wall_seconds, 0);
  TEXT_COPY(xid->signature, xid->memory.last_event);
  observation_say(xid, "%s, %.0f min ago", xid->memory.last_event, age_seconds / 60);
  if (xid->is_warning)
    xid->advice = NULL;
}

static const struct gauge xid_gauge = {
    "xid",
    OBSERVED_EVENT,
    .event = {.window_seconds = DAY_SECONDS, .quiet_seconds = DAY_SECONDS},
    .describe = describe,
};

/* The log also keeps Xids that a reset has since mended. So one is unmended only as it happens, or
 * while the driver still asks for that reset. */
static void observe_gpu(struct sweep *sweep, const struct gpu *gpu, struct sighting last) {
  if (gpu->live_xid)
    last = (struct sighting){gpu->live_xid, clock_wall_seconds()};
  struct observation *xid = gpu_observe_gpu(sweep, &xid_gauge, gpu);
  xid->is_unmended = gpu->live_xid || gpu->status.needs_recovery;
  if (gpu->status.needs_recovery)
    xid->advice = "it asks for a reset";
  const struct link_xid *kind = find_link_xid(last.code);
  if (!kind)
    return;
  xid->happened_wall_seconds = last.wall_seconds;
  xid->is_grave = !kind->is_corrected;
  TEXT_APPEND(xid->event, "", "the driver reported Xid %d, %s", last.code, kind->words);
}

void gpu_observe_xids(const struct gpu_observer *self) {
  struct sighting logged[GPU_MAX] = {0};
  read_kernel_log(self->machine, logged);
  for (int i = 0; i < self->machine->count; i++) {
    const struct gpu *gpu = &self->machine->gpus[i];
    if (gpu->is_described || gpu->is_lost)
      observe_gpu(self->sweep, gpu, logged[i]);
  }
}
