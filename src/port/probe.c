/* linkprobe ports. */
#include "../run/block_settings.h"
#include "base/text.h"
#include "checks.h"
#include "owner.h"
#include "report.h"
#include "survey.h"
#include "sysfs/file.h"

#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Drivers load, links train and the subnet manager finds them within this time of a boot. */
#define BOOT_SECONDS 300

#define PCI_CLASS_INFINIBAND "0x020700"
#define PORTS_BYTES (PORT_MAX * sizeof(struct port))

struct port_sweep {
  struct run *run;
  struct port_host host;
  struct port_past past;
};

/* An InfiniBand card, even one whose driver is missing. An Ethernet card that can do RDMA and has
 * no cable is no sign of a fabric. */
static bool has_hardware(void) {
  glob_t cards = {0};
  glob("/sys/bus/pci/devices/*", GLOB_NOSORT, NULL, &cards);
  bool found = false;
  for (size_t i = 0; i < cards.gl_pathc && !found; i++)
    found = strcmp(sysfs_read(cards.gl_pathv[i], "class").text, PCI_CLASS_INFINIBAND) == 0;
  globfree(&cards);
  return found;
}

static int open_privileged(const struct sweep_options *options, struct error *error) {
  (void)options;
  (void)error;
  port_owner_open_files();
  return 0;
}

static void *open_probe(struct run *run, struct error *error) {
  struct port_sweep *self = calloc(1, sizeof *self);
  void *ports = mmap(NULL, PORTS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (self && ports != MAP_FAILED) {
    self->run = run;
    self->host.ports = ports;
    return self;
  }
  if (ports != MAP_FAILED)
    munmap(ports, PORTS_BYTES);
  free(self);
  error_format(error, "out of memory");
  return NULL;
}

static bool has_just_booted(void) {
  struct sysfs_value uptime = sysfs_read("/proc", "uptime");
  return *uptime.text && strtod(uptime.text, NULL) < BOOT_SECONDS;
}

static bool says_anything(const struct port_choice *choice) {
  return *choice->named || *choice->ignored || choice->count;
}

/* A run from a shell or a hook shares the state of collectd's block, so it minds that block too. */
static void add_block(struct port_choice *choice, const struct port_choice *block) {
  TEXT_APPEND(choice->named, ",", "%s", block->named);
  TEXT_APPEND(choice->ignored, ",", "%s", block->ignored);
  if (!choice->count)
    choice->count = block->count;
}

/* Expect's patterns match a link's class, and here a port's name stands in for that. */
static int apply_expectations(struct port_host *host, struct run *run, struct error *error) {
  struct sweep_options with_block = *run->options;
  block_settings_reconcile(&with_block, run->sweep->notes);
  uint64_t matched = 0;
  FOR_EACH_PORT(port, host) {
    struct link link = {0};
    TEXT_COPY(link.class, port->name);
    port->stated_bits_per_second = round(8 * expect_find(&with_block.rules.expect, &link));
    matched |= expect_matches(&run->options->rules.expect, &link, 1);
  }
  /* A block may serve nodes of several kinds. */
  if (run->options->plugin || !host->count)
    return 0;
  return expect_require_matches(&run->options->rules.expect, matched, error);
}

static int measure(void *state, struct error *error) {
  struct port_sweep *self = state;
  struct run *run = self->run;
  struct port_host *host = &self->host;
  if (port_past_load(&self->past, run, error) < 0)
    return -1;
  struct port_choice choice = ((const struct port_options *)run->options)->choice;
  if (!run->options->plugin && self->past.has_block) {
    run->is_trial |= says_anything(&choice);
    add_block(&choice, &self->past.block);
  }
  host->wall_seconds = round(run->sweep->wall_seconds);
  host->gap_seconds = host->wall_seconds - self->past.read_wall_seconds;
  host->is_booting = has_just_booted();
  if (port_survey(host, &self->past, &choice, run, error) < 0 ||
      apply_expectations(host, run, error) < 0)
    return -1;
  port_past_save(&self->past, host, run);
  if (port_add_checks(host, choice.count, run, error) < 0)
    return -1;
  port_report(host, run->sweep);
  return 0;
}

static void close_probe(void *state) {
  struct port_sweep *self = state;
  port_past_clear(&self->past);
  munmap(self->host.ports, PORTS_BYTES);
  free(self);
}

const struct probe port_probe = {
    .options = &port_options,
    .plugin = "rdma_port",
    .operands = "",
    .summary = "Judge this host's network ports, sending no traffic",
    .examples = "  linkprobe ports\n"
                "  linkprobe ports --count 8 --json\n"
                "  linkprobe ports --ports eth0,eth1 --ignore 'mlx5_[01]'\n",
    .is_local = true,
    .is_passive = true,
    .device = "port",
    .has_hardware = has_hardware,
    .open_privileged = open_privileged,
    .open = open_probe,
    .measure = measure,
    .close = close_probe,
};
