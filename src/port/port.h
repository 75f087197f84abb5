/* One network port: what this sweep read of it, and what earlier sweeps remember.
 * Nothing here holds a pointer, since readers in other processes fill it in. */
#ifndef PORT_PORT_H
#define PORT_PORT_H

#include "model/link.h"
#include "port/options.h"
#include "sysfs/device.h"

#include <stdint.h>
#include <sys/types.h>

#define PORT_BUS_ID_SIZE 32
#define PORT_MAX_LOSSES 8

/* Only a fabric port is judged. */
enum port_role { ROLE_UNCABLED, ROLE_FABRIC, ROLE_MANAGEMENT, ROLE_STORAGE, ROLE_IGNORED };

struct port_identity {
  char guid[24];
  char bus_id[PORT_BUS_ID_SIZE];
  char model[80];      /* ports are alike if this and `link_layer` are equal */
  char link_layer[16]; /* InfiniBand or Ethernet; EFA has none */
};

struct port_card {
  char firmware[32];
  char interface[PORT_DEVICE_SIZE]; /* of an Ethernet port */
  bool interface_is_off;            /* by `ip link set down` */
  bool has_default_route;
  struct pcie_link pcie, card_limit, slot_limit;
};

enum port_counter {
  COUNTER_LINK_DOWNED,
  COUNTER_DRIVER_LINK_DOWNED,
  COUNTER_CARRIER_LOST,
  COUNTER_SYMBOL_ERRORS,
  COUNTER_RECEIVE_ERRORS,
  COUNTER_FRAME_ERRORS,
  COUNTER_CRC_ERRORS,
  COUNTER_AER_CORRECTED,
  COUNTER_AER_UNCORRECTED,
  COUNTER_COUNT,
};
#define COUNTER_ABSENT (-1)

/* The losses of link that one sweep found. */
struct loss {
  double wall_seconds;
  int count;
  double down_seconds; /* between sweeps that both found it down */
};

/* Errors that have had no quiet hour between them. */
struct error_spell {
  double last_rise_wall_seconds;
  double per_hour; /* at that time */
  int rises;
  bool is_high;
};

/* What starts afresh with each boot. */
struct port_watch {
  bool was_up;
  double down_wall_seconds; /* when a sweep last found it down; 0 while it is up */
  bool loss_is_uncounted;   /* a sweep saw it go down, and no counter has shown that yet */
  int64_t counters[COUNTER_COUNT];
  double counter_retry_wall_seconds[COUNTER_COUNT]; /* one that failed is left alone until then */
  int refusals;                                     /* of its status, in a row */
  double status_retry_wall_seconds;
  pid_t stuck_reader;
};

struct port_memory {
  char name[PART_SIZE];
  int number;
  struct port_identity identity;
  enum port_role role;
  bool was_up;
  bool owner_is_known;
  bool is_firmware_owned;
  double best_bits_per_second;
  int best_lanes;
  struct pcie_link best_pcie;
  struct loss losses[PORT_MAX_LOSSES]; /* of the last day, oldest first */
  int loss_count;
  struct error_spell link_errors, pcie_errors;
  struct port_watch watch;
};

struct port {
  char name[PART_SIZE];
  struct port_address address;
  bool is_named;
  bool is_ignored;
  double stated_bits_per_second; /* by Expect; else 0 */
  bool is_gone;                  /* it is named or remembered, and sysfs does not have it */
  bool hangs;
  pid_t stuck_reader; /* the process that it keeps in the kernel */
  struct port_identity identity;
  struct port_status status;
  struct port_card card;
  int64_t counters[COUNTER_COUNT];
  int failed_counter; /* the one that was refused or hung, or COUNTER_ABSENT */
  struct port_memory memory;
  enum link_state state; /* what this sweep made of it */
};

struct port_host {
  struct port *ports; /* room for PORT_MAX, in memory that readers share */
  size_t count;
  double wall_seconds;
  double gap_seconds; /* since the counters were last read */
  bool is_booting;
};

#define FOR_EACH_PORT(each, host)                                                                  \
  for (struct port * (each) = (host)->ports; (each) < (host)->ports + (host)->count; (each)++)

#endif
