/* What joins an exam's devices, as its links have declared it. */
#ifndef WIRING_H
#define WIRING_H

#include "check/inspection.h"

/* With more devices, only the devices are drawn. */
#define WIRING_MAX_DEVICES 32
#define WIRING_MAX_HUBS 64
#define WIRING_MAX_CABLES 64

/* Something that several devices share: a switch, a leaf, the host. */
struct hub {
  const char *name;
  uint32_t members;                   /* a bit for each device */
  uint32_t peers[WIRING_MAX_DEVICES]; /* whom each device reaches through it */
  const char *medium;                 /* of those links */
  bool leads_to_host;
  bool is_host;
};

/* A direct connection between two devices. */
struct cable {
  int ends[2];
  const char *medium;
  const struct fault *fault; /* of the link or the pair itself, or NULL */
};

struct wiring {
  const char *devices[WIRING_MAX_DEVICES];
  int device_count;
  struct hub hubs[WIRING_MAX_HUBS];
  int hub_count;
  struct cable cables[WIRING_MAX_CABLES];
  int cable_count;
};

/* The exam's devices in order of name, as an array for the caller to free. */
const char **wiring_devices(const struct exam *exam, size_t *count);

/* `devices` holds at most WIRING_MAX_DEVICES. */
struct wiring wiring_find(const struct exam *exam, const char *const *devices, size_t count);

/* The fault, or else the warning, on the part `name` or on a part inside it; or NULL. */
const struct fault *wiring_fault_on(const struct sweep *sweep, const char *name);

#endif
