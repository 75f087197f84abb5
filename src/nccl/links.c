/* Turns the readings into links, and declares the parts that each can convict. */
#include "sweep.h"

#include "base/text.h"
#include "blame.h"
#include "hosts.h"
#include "known_faults.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* What is blamed when no pair fails. */
#define WHOLE_PART "all_to_all"
/* Sockets go through the CPUs, and lose to whatever else runs there. */
#define SOCKET_NOISE 0.1
#define SOCKET_LATENCY_NOISE 0.7
/* Healthy PCIe paths differ by up to 47%. */
#define PCIE_SIBLING_MARGIN 0.5
#define NOISE_OF_SPREAD 2
#define WIDEST_NOISE 0.6
/* A low value in pairs is the best of three, and a slow host's own jitter must not excuse it. */
#define WIDEST_NOISE_IN_PAIRS 0.12

struct reporter {
  const struct nccl_sweep *sweep;
  struct sweep *results;
  uint64_t software; /* a digest of NCCL's version and settings */
  bool is_misconfigured;
  bool has_culprit;        /* some rank fails in its pairs too */
  bool has_corrupter;      /* some rank gets wrong results in its pairs */
  const char *known_fault; /* of any rank; else NULL */
  bool has_job;
};

static int add_skipped(const struct reporter *self, const char *src, const char *test,
                       const char *reason, struct error *error) {
  const struct link *earlier = nccl_earlier_link(self->sweep, src, test);
  /* A copy keeps the parts, and so a fault on one of them. */
  struct link *link =
      earlier ? sweep_copy_link(self->results, self->sweep->crew.run->previous, earlier, error)
              : sweep_add_link(self->results, src, ENDPOINT_ALL, test, error);
  if (!link)
    return -1;
  TEXT_COPY(link->medium, NCCL_MEDIUM);
  link->retired = false;
  link->is_latency = strcmp(test, NCCL_LATENCY_TEST) == 0;
  link_unmeasured(link, LINK_SKIPPED, "%s", reason);
  if (!earlier)
    sweep_pass(self->results, PART_ALL_LINKS, PART_ALL, WAY_AFFECTED);
  return 0;
}

struct entry {
  const char *src, *test;
  const struct nccl_reading *reading;
  double value;
  uint64_t digest;   /* of all that its history holds for */
  const char *doubt; /* why it cannot convict; else NULL */
};

static bool is_skipped(const struct entry *entry) {
  enum link_state outcome = entry->reading->outcome;
  return outcome == LINK_SKIPPED || (outcome != LINK_OK && entry->doubt);
}

static int add_as_skipped(const struct reporter *self, const struct entry *entry,
                          struct error *error) {
  char reason[NCCL_REASON_SIZE] = "";
  if (entry->reading->outcome != LINK_SKIPPED)
    TEXT_COPY(reason, entry->doubt);
  TEXT_APPEND(reason, ": ", "%s", entry->reading->reason);
  return add_skipped(self, entry->src, entry->test, reason, error);
}

static struct link *add_link(const struct reporter *self, const struct entry *entry,
                             struct error *error) {
  const struct nccl_reading *reading = entry->reading;
  struct link *link = sweep_add_link(self->results, entry->src, ENDPOINT_ALL, entry->test, error);
  if (!link)
    return NULL;
  TEXT_COPY(link->medium, NCCL_MEDIUM);
  link->is_latency = strcmp(entry->test, NCCL_LATENCY_TEST) == 0;
  /* Keeps an Expect that names no test, which is meant for copies, away from it. */
  link->two_way = !link->is_latency;
  if (reading->outcome != LINK_OK) {
    link_unmeasured(link, reading->outcome, "%s", reading->reason);
    return link;
  }
  uint64_t digest =
      text_digest(entry->digest ^ self->software, &reading->bytes, sizeof reading->bytes);
  snprintf(link->hardware, sizeof link->hardware, "%016" PRIx64, digest);
  bool is_whole = strcmp(entry->src, ENDPOINT_ALL) == 0;
  link->noise =
      fmin(NOISE_OF_SPREAD * reading->spread, is_whole ? WIDEST_NOISE : WIDEST_NOISE_IN_PAIRS);
  if (reading->transports & NCCL_VIA_SOCKET)
    link->noise = fmax(link->noise, link->is_latency ? SOCKET_LATENCY_NOISE : SOCKET_NOISE);
  const char *doubt = entry->doubt;
  /* Its history and siblings have its transport. Expect is about the one that it should have. */
  if (self->is_misconfigured && expect_find(&self->sweep->crew.run->options->rules.expect, link))
    doubt = "NCCL passes over faster hardware";
  link_measured(link, entry->value, doubt != NULL);
  TEXT_COPY(link->reading.reason, doubt ? doubt : "");
  return link;
}

static int add_entrant(struct reporter *self, const struct nccl_layer *layer,
                       const struct nccl_entrant *entrant, struct error *error) {
  const struct nccl_rank *rank = entrant->rank;
  const struct nccl_crew *crew = &self->sweep->crew;
  if (*rank->excuse)
    return add_skipped(self, rank->name, layer->test, rank->excuse, error);
  if (entrant->best.outcome == LINK_UNKNOWN || self->sweep->is_void)
    return add_skipped(self, rank->name, layer->test,
                       nccl_crew_has_stopped(crew) ? crew->stop_reason : "it has no partner",
                       error);
  uint64_t digest = text_digest(0, rank->gpu.uuid, strlen(rank->gpu.uuid));
  struct entry entry = {.src = rank->name,
                        .test = layer->test,
                        .reading = &entrant->best,
                        .value = nccl_entrant_value(layer, entrant),
                        .digest = text_digest(digest, entrant->class, strlen(entrant->class)),
                        .doubt = nccl_entrant_doubt(layer, entrant)};
  self->has_corrupter |= entrant->best.outcome == LINK_CORRUPT;
  if (is_skipped(&entry))
    return add_as_skipped(self, &entry, error);
  struct link *link = add_link(self, &entry, error);
  if (!link)
    return -1;
  self->has_culprit |= entrant->best.outcome != LINK_OK;
  TEXT_COPY(link->class, entrant->class);
  TEXT_COPY(link->title, layer->is_network ? "NCCL over the network" : "NCCL in a pair");
  if (strncmp(entrant->class, "pcie", strlen("pcie")) == 0) {
    link->loose_siblings = true;
    link->sibling_margin = PCIE_SIBLING_MARGIN;
  }
  nccl_entrant_pass_parts(self->results, layer, entrant);
  return 0;
}

static int add_whole(const struct reporter *self, const char *test,
                     const struct nccl_reading *reading, double value, struct error *error) {
  const struct nccl_sweep *sweep = self->sweep;
  struct entry entry = {ENDPOINT_ALL, test, reading, value, sweep->whole.digest, self->known_fault};
  if (sweep->is_void)
    return add_skipped(self, ENDPOINT_ALL, test, sweep->crew.stop_reason, error);
  /* A fault that is known elsewhere may slow a collective, but need not be why it is wrong. */
  if (reading->outcome == LINK_CORRUPT && !self->has_corrupter)
    entry.doubt = NULL;
  if (self->has_job)
    entry.doubt = "measured beside a job";
  if (reading->is_unconfirmed)
    entry.doubt = "not retested";
  /* A large communicator, or one on a crowded host, may just be slow to start. */
  if (reading->never_started && reading->has_timed_out && !self->has_culprit)
    entry.doubt = "it may need a longer Timeout";
  if (is_skipped(&entry))
    return add_as_skipped(self, &entry, error);
  struct link *link = add_link(self, &entry, error);
  if (!link)
    return -1;
  link->meets_all = true;
  TEXT_COPY(link->class, nccl_transports_text(reading->transports).text);
  TEXT_COPY(link->title, test);
  sweep_pass(self->results, WHOLE_PART, PART_LINK, WAY_THROUGH);
  return 0;
}

/* A wrong result that no rank repeats is still a wrong result. */
static bool has_stray_wrong_result(const struct reporter *self, int collective) {
  for (int i = 0; i < NCCL_LAYER_COUNT && !self->has_culprit; i++) {
    const struct nccl_layer *layer = &self->sweep->layers[i];
    if (layer->saw_wrong_result && (int)layer->collective == collective)
      return true;
  }
  return false;
}

static int add_wholes(const struct reporter *self, struct error *error) {
  const struct nccl_whole *whole = &self->sweep->whole;
  for (int collective = 0; collective < NCCL_COLLECTIVE_COUNT; collective++) {
    if (!(self->sweep->request.tests >> collective & 1))
      continue;
    struct nccl_reading reading = whole->readings[collective];
    if (has_stray_wrong_result(self, collective))
      reading = (struct nccl_reading){.outcome = LINK_CORRUPT,
                                      .reason = "a pair of ranks gave a wrong result"};
    double value = 0;
    if (reading.outcome == LINK_OK)
      value = nccl_bus_bytes_per_second(&reading, collective, whole->rank_count);
    if (add_whole(self, nccl_test_names[collective], &reading, value, error) < 0)
      return -1;
    if (collective == NCCL_ALL_REDUCE &&
        add_whole(self, NCCL_LATENCY_TEST, &whole->latency, whole->latency.seconds, error) < 0)
      return -1;
  }
  return 0;
}

/* A host that is busy or absent keeps its links, and so its faults. */
static int add_absent(const struct reporter *self, struct error *error) {
  const struct nccl_crew *crew = &self->sweep->crew;
  const struct sweep *previous = crew->run->previous;
  const char *reason = nccl_crew_has_stopped(crew) ? crew->stop_reason : "its host took no part";
  for (const struct link *link = previous->links; link < previous->links + previous->link_count;
       link++)
    if (!link->retired && strcmp(link->medium, NCCL_MEDIUM) == 0 &&
        strcmp(link->src, ENDPOINT_ALL) != 0 && nccl_hosts_miss(crew, link->src) &&
        add_skipped(self, link->src, link->test, reason, error) < 0)
      return -1;
  return 0;
}

/* A health run publishes the last sweep's values again. */
static int repeat_last_sweep(const struct run *run, struct error *error) {
  const struct sweep *previous = run->previous;
  for (const struct link *link = previous->links; link < previous->links + previous->link_count;
       link++)
    if (!link->retired && strcmp(link->medium, NCCL_MEDIUM) == 0 &&
        !sweep_copy_link(run->sweep, previous, link, error))
      return -1;
  nccl_records_repeat(run->sweep);
  return 0;
}

int nccl_report(struct nccl_sweep *sweep, struct error *error) {
  struct reporter self = {.sweep = sweep, .results = sweep->crew.run->sweep};
  if (!sweep->request.tests)
    return 0;
  if (sweep->crew.run->options->health)
    return repeat_last_sweep(sweep->crew.run, error);
  int warnings = nccl_configuration_check(sweep, error);
  if (warnings < 0)
    return -1;
  self.software = nccl_crew_digest_software(&sweep->crew);
  self.is_misconfigured = warnings > 0;
  FOR_EACH_RANK(rank, &sweep->crew) {
    bool uses_network = sweep->crew.host_count > 1 || rank->host->transports & NCCL_VIA_NETWORK;
    if (!*rank->excuse && !self.known_fault)
      self.known_fault = nccl_known_fault_of(rank, uses_network ? "" : NULL);
    self.has_job |= !*rank->excuse && rank->gpu.has_job;
  }
  for (const struct nccl_layer *layer = sweep->layers; layer < sweep->layers + NCCL_LAYER_COUNT;
       layer++)
    for (int i = 0; i < layer->count; i++)
      if (add_entrant(&self, layer, &layer->entrants[i], error) < 0)
        return -1;
  if (add_absent(&self, error) < 0 || add_wholes(&self, error) < 0)
    return -1;
  nccl_records_add(sweep);
  return 0;
}
