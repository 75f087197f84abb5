/* The kinds of probe. Each one's Makefile.inc adds its name to PROBE_KINDS. */
#include "run/probe.h"

#define KIND(name) extern const struct probe name##_probe;
PROBE_KINDS
#undef KIND

#define KIND(name) &name##_probe,
const struct probe *const probes[] = {PROBE_KINDS NULL};
