/* The descriptor of a kind of probe: all that differs from one kind to the next. The rest
 * (privileges, locks, pauses, retests, verdicts, stored state) is run_sweep(). */
#ifndef PROBE_H
#define PROBE_H

#include "model/sweep.h"
#include "os/child.h"
#include "run/options.h"

struct run {
  const struct sweep_options *options; /* the first member of the probe's own options */
  struct sweep *sweep;                 /* to fill; its `notes` start as the last sweep left them */
  const struct sweep *previous;
  double deadline_seconds; /* monotonic: Timeout from the start */
  struct watch watch;      /* stops on a pause or a signal, and when nobody reads our output */
  bool is_trial;           /* the probe sets it if this run's verdicts must not be stored */
  const char *state_dir;   /* the state folder's path, also where this user cannot open it */
};

struct probe {
  const struct option_set *options;
  const char *plugin;   /* "gpu_p2p" */
  const char *worker;   /* the program that it cannot run without, or NULL */
  const char *operands; /* for the usage line */
  const char *summary;
  const char *examples;
  bool holds_gpus;    /* take LOCK_GPUS for it */
  bool is_local;      /* it judges this host alone, so the job hooks run it */
  bool is_passive;    /* it sends no traffic: it runs through pauses and beside other sweeps */
  const char *device; /* the kind of record that describes one of its devices, or NULL */
  /* Whether this host has what it probes; asked only after a run that found nothing. NULL: yes. */
  bool (*has_hardware)(void);
  /* Opens what only the caller may, before root is given up. May be NULL. */
  int (*open_privileged)(const struct sweep_options *options, struct error *error);
  /* Returns the probe's state, having started nothing that close() does not end. */
  void *(*open)(struct run *run, struct error *error);
  /* Adds every planned link to the sweep and gives each a reading. A link left without one is
   * skipped, with the watch's or the deadline's reason. An error is a set-up error (exit 2). */
  int (*measure)(void *self, struct error *error);
  /* Measures the links at these indices again, each alone, as far as the deadline allows.
   * NULL for a probe that has no links. */
  int (*retest)(void *self, const size_t *indices, size_t count, struct error *error);
  void (*close)(void *self);
  /* Adds records that follow from the verdicts. May be NULL. */
  int (*conclude)(struct run *run, struct error *error);
};

/* Every kind that is built, NULL-terminated. The kind NAME defines NAME_probe. */
extern const struct probe *const probes[];

/* Marks every link that the previous sweep planned as skipped, for a sweep that has no plan. */
int probe_skip_all(struct run *run, const char *reason, struct error *error);

/* Shows how far the sweep is, if stderr is a terminal. */
void probe_progress(const struct run *run, const char *what, size_t done, size_t total);

#endif
