/* What linkprobe and linkprobe-nccl say to each other, as lines of JSON.
 *
 * Each host runs one agent, which gets the settings as its argument, guards the host's GPUs, and
 * keeps one rank process in each of its slots. Agents and ranks report on stdout. Orders go to the
 * agent, which passes them on to the rank in their slot. Each order but ORDER_STOP has one reply,
 * which repeats its step. A MEASURE also says CONNECTED on its way. */
#ifndef NCCL_MESSAGES_H
#define NCCL_MESSAGES_H

#include "base/error.h"
#include "cuda/limits.h"
#include "model/sweep.h"

#include <jansson.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define NCCL_WORKER "linkprobe-nccl"
/* Starts a report. Launchers and login scripts write to the same stream. */
#define NCCL_REPORT_MARK "@linkprobe-nccl "
/* The medium of NCCL's own links, whose faults explain nothing to it. */
#define NCCL_MEDIUM "nccl"
/* Whose faults may. */
#define NCCL_GPU_PLUGIN "gpu_p2p"
#define NCCL_PORT_PLUGIN "rdma_port"
#define NCCL_FABRIC_PLUGIN "mpi_ring"
#define NCCL_ID_BYTES 128
#define NCCL_KEY_SIZE 33
#define NCCL_REASON_SIZE 160
#define NCCL_PORT_SIZE 32
#define NCCL_CLIQUE_SIZE 32
#define NCCL_MAX_SLOTS 64
#define NCCL_MAX_SAMPLES 20

/* In the order of NCCL_TEST_NAMES. */
enum nccl_collective {
  NCCL_ALL_REDUCE,
  NCCL_ALL_GATHER,
  NCCL_REDUCE_SCATTER,
  NCCL_ALL_TO_ALL,
  NCCL_COLLECTIVE_COUNT,
};

enum nccl_transport {
  NCCL_VIA_P2P = 1 << 0,
  NCCL_VIA_SHM = 1 << 1,
  NCCL_VIA_SOCKET = 1 << 2,
  NCCL_VIA_RDMA = 1 << 3, /* any network but sockets */
  NCCL_VIA_GPUDIRECT = 1 << 4,
  NCCL_VIA_NVLS = 1 << 5,
  NCCL_VIA_COLLNET = 1 << 6,
  NCCL_VIA_MNNVL = 1 << 7, /* NVLink between hosts */
};
#define NCCL_VIA_NETWORK (NCCL_VIA_SOCKET | NCCL_VIA_RDMA)

struct nccl_settings {
  char version[32];
  bool is_launched;  /* it takes orders over TCP */
  bool locks_gpus;   /* and heeds pauses */
  bool tells_faults; /* that the host's other probes have stored */
  int64_t gpus;      /* this and the next five as in struct nccl_request */
  int ranks_per_host;
  bool share_gpus;
  bool through_ports;
  bool beside_jobs;
  bool exclusive_too;
  bool runs_all_to_all;
  int64_t buffer_bytes; /* of each of a rank's two buffers */
  double patience_seconds;
  double life_seconds;
  char state_dir[PATH_MAX]; /* empty if it cannot be read */
};

enum nccl_verb {
  NCCL_ORDER_START,   /* answered by READY or UNFIT */
  NCCL_ORDER_NEW_ID,  /* by ID; this and the next two also by FAILED */
  NCCL_ORDER_JOIN,    /* by JOINED */
  NCCL_ORDER_MEASURE, /* by RESULT */
  NCCL_ORDER_STOP,    /* ends the rank; the slot's next order starts a new one */
  NCCL_ORDER_PING,    /* answered by ALIVE, from the agent itself */
  NCCL_ORDER_LEAVE,   /* by LEFT, once the rank has ended its communicator */
  NCCL_VERB_COUNT,
};

struct nccl_id {
  char hex[2 * NCCL_ID_BYTES + 1];
};

struct nccl_timing {
  int collective; /* enum nccl_collective */
  int64_t bytes;  /* the size as nccl-tests gives it: the larger of a rank's two arrays */
  int burst;      /* collectives that are timed as one sample; above 1 only for all-reduce */
  int samples;    /* after one that is not timed */
  int64_t seed;
};

struct nccl_order {
  int verb; /* enum nccl_verb */
  int step;
  int slot;
  bool shuns_mnnvl; /* for a rank that this order starts */
  int rank;         /* this and the next two for a JOIN */
  int rank_count;
  struct nccl_id id;
  struct nccl_timing timing; /* for a MEASURE */
};

/* One for each slot, before the hello. */
struct nccl_gpu {
  int index; /* as nvidia-smi shows it */
  char uuid[96];
  char model[64];
  bool is_switched;              /* its NVLinks lead to switches */
  int nvlink_count;              /* that are up */
  int nvlinks[GPU_MAX];          /* that lead straight to each other GPU */
  char clique[NCCL_CLIQUE_SIZE]; /* names the GPUs that its NVLinks reach, on any host; or empty */
  bool has_job;
  char obstacle[NCCL_REASON_SIZE]; /* why it must be left alone; follows its name */
};

struct nccl_hello {
  char node[256]; /* Slurm's name for the host */
  char hostname[256];
  int tcp_port; /* on which a launched agent waits for orders */
  char key[NCCL_KEY_SIZE];
  char rdma_port[NCCL_PORT_SIZE]; /* one that is active, if there is any */
  int fast_ports;                 /* how many active ones have the best rate */
  double fast_port_bytes_per_second, slow_port_bytes_per_second;
  char refusal[NCCL_REASON_SIZE]; /* why the host takes no part */
  bool lacks_gpus;                /* the refusal will not pass by itself */
};

/* One of NCCL's network devices. */
struct nccl_port {
  char name[NCCL_PORT_SIZE];
  char fused[3 * NCCL_PORT_SIZE]; /* further ports that NCCL uses as one with it: "mlx5_6+mlx5_7" */
};

/* What NCCL's log tells of one rank's connections. */
struct nccl_route {
  int transports;        /* enum nccl_transport */
  int network;           /* the one that it would use: NCCL_VIA_SOCKET, NCCL_VIA_RDMA or 0 */
  int64_t shm_peers;     /* a bit for each rank, modulo 64, that it reaches by shared memory */
  struct nccl_port port; /* empty unless it uses exactly one */
};

struct nccl_result {
  double seconds;        /* of one collective: the median of the samples */
  double spread;         /* between their quartiles, as a share of that */
  double timing_seconds; /* of the timing once it is connected, by the host's clock */
  bool is_wrong;
};

enum nccl_report_kind {
  NCCL_REPORT_GPU,
  NCCL_REPORT_FAULT, /* one for each that is stored on the host, before the hello */
  NCCL_REPORT_HELLO,
  NCCL_REPORT_ALIVE,
  NCCL_REPORT_READY,
  NCCL_REPORT_UNFIT, /* the rank cannot start, use its GPU or load NCCL */
  NCCL_REPORT_ID,
  NCCL_REPORT_JOINED,
  NCCL_REPORT_CONNECTED,
  NCCL_REPORT_RESULT,
  NCCL_REPORT_LEFT,
  NCCL_REPORT_FAILED,
  NCCL_REPORT_LEAVING, /* a job or a pause has come, and the agent ends */
  NCCL_REPORT_ERROR,   /* a set-up error */
  NCCL_REPORT_KIND_COUNT,
};

struct nccl_report {
  int kind; /* enum nccl_report_kind */
  int host; /* the agent's rank under the launcher */
  int slot;
  int step;
  struct nccl_route route; /* with a rank's replies */
  union {
    struct nccl_gpu gpu;
    struct known_fault fault;
    struct nccl_hello hello;
    int version; /* NCCL's, with READY */
    struct nccl_id id;
    struct nccl_result result;
    struct {
      char reason[2 * NCCL_REASON_SIZE];
      bool lacks_nccl;
      bool is_set_up; /* the host has refused NCCL something, which says nothing of any link */
    } trouble;
  };
};

int nccl_timing_collectives(const struct nccl_timing *timing);

/* The caller frees what these return. */
json_t *nccl_settings_encode(const struct nccl_settings *settings);
json_t *nccl_order_encode(const struct nccl_order *order);
json_t *nccl_report_encode(const struct nccl_report *report);

int nccl_settings_decode(const char *text, struct nccl_settings *settings, struct error *error);
int nccl_order_decode(const char *text, struct nccl_order *order, struct error *error);
int nccl_report_decode(const char *text, struct nccl_report *report, struct error *error);

/* Writes `message` as a line after `mark`, in one piece so that the lines of several processes stay
 * whole, and frees it. Returns whether all of it was written. */
bool nccl_message_write(int fd, const char *mark, json_t *message);

#endif
