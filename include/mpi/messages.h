/* What linkprobe and the ranks of linkprobe-mpi say to each other, as lines of JSON.
 *
 * Every rank gets the same settings as its only argument. Orders go to the stdin of rank 0, which
 * passes them on over MPI. Every rank reports on its own stdout, through the launcher, so that
 * reports still arrive when the fabric under test carries nothing. Text that is not given is empty.
 */
#ifndef MPI_MESSAGES_H
#define MPI_MESSAGES_H

#include "mpi/options.h"
#include "mpi/protocol.h"

#include <jansson.h>
#include <limits.h>
#include <stdint.h>

/* Starts a report. Launchers, login scripts and UCX write to the same stream. */
#define REPORT_MARK "@linkprobe "
#define REASON_SIZE 160

struct gpu_settings {
  bool buffers, nvshmem; /* what the GPU is for; neither, if there is none */
  bool force_direct, share, beside_jobs;
  bool is_relaunch;
};

struct rank_settings {
  char version[32];
  int rank_count;
  int ranks_per_host;
  double patience_seconds;
  int64_t seed;
  char rail[RAIL_SIZE];     /* empty to let MPI choose */
  int64_t size_bytes;       /* 0 to size transfers by time */
  int repetitions;          /* 0 for as many as a steady reading takes */
  char state_dir[PATH_MAX]; /* empty if the ranks cannot see pauses */
  struct grid grid;
  struct gpu_settings gpu;
};

struct rank_list {
  int *ranks;
  int count;
};

struct step_order {
  int step;
  int operation; /* enum operation */
  int subject;
  bool thorough;
  double goal_bytes_per_second; /* at which sampling may stop; else 0 */
  double lease_seconds;
  struct rank_list pairs; /* source, destination, source, ... */
};

/* Before MPI starts. */
struct hello {
  char machine[384]; /* the same for two ranks only if no network lies between them */
  char node[256];    /* Slurm's name for the host */
  char loopback[16]; /* the address of the host's own name, if that leads back to it */
  char library[32];  /* MPI's version */
  char family[16];
  bool on_ucx;
  struct rail_names ports; /* the active RDMA ports */
  char gpu[96];            /* the UUID of the one that it picked */
  /* Reasons not to take part. Each follows the host's name in a sentence. */
  char busy[REASON_SIZE], no_gpu[REASON_SIZE], port_missing[REASON_SIZE], port_down[REASON_SIZE];
};

/* MPI has started, and the rank takes orders. */
struct ready {
  char buffers[16];
  struct grid grid; /* without dimensions if the ranks do not fill it */
  struct host_port port;
};

/* The same on every rank that takes part in a measurement. */
struct result {
  int step;
  double value;
  double bytes;
  double traffic_bytes_per_second; /* of others, just before or after a thorough measurement */
  bool corrupt;
  bool doubtful;             /* a rank waited for a CPU or shares its GPU: the link may be better */
  bool bypassed_port;        /* the counters of a host's port did not count the data */
  bool went_by_tcp;          /* they counted it as IP traffic */
  char skipped[REASON_SIZE]; /* why there is no value, if there is none */
};

struct rank_error {
  char host[256];
  char message[512];
};

enum report_kind {
  REPORT_ALIVE,
  REPORT_HELLO,
  REPORT_UNHEARD,
  REPORT_READY,
  REPORT_RESULT,
  REPORT_LEAVING,
  REPORT_ERROR,
};

struct report {
  int rank;
  enum report_kind kind;
  union {
    struct hello hello;
    int unheard_peer; /* the rank whose greeting did not come */
    struct ready ready;
    struct result result;
    char leaving_reason[REASON_SIZE]; /* its GPU is wanted or has failed */
    struct rank_error error;          /* a set-up error */
  };
};

/* Each encoder returns an object for the caller to free, or NULL if memory runs out. */
json_t *rank_settings_encode(const struct rank_settings *settings);
json_t *step_order_encode(const struct step_order *order);
json_t *report_encode(const struct report *report);

/* Settings from another version of linkprobe are an error. */
int rank_settings_decode(const char *text, struct rank_settings *settings, struct error *error);
/* The caller frees order->pairs.ranks, also after a failure. */
int step_order_decode(const char *text, struct step_order *order, struct error *error);
/* Text in the report is made printable. */
int report_decode(const char *text, struct report *report, struct error *error);

bool hello_refuses(const struct hello *hello);

#endif
