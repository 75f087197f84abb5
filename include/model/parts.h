/* The parts that links pass through, any of which could be at fault. A probe declares them. */
#ifndef PARTS_H
#define PARTS_H

#include "model/part_names.h"

#include <stddef.h>

/* Narrowest first. Of two parts that account for the same links, the narrower is blamed. */
enum part_type {
  PART_LINK,   /* gpu0_to_gpu1 */
  PART_PAIR,   /* gpu0_and_gpu1: a bridge or a cable */
  PART_RANK,   /* node07:ib0:r1 */
  PART_PATH,   /* node02_to_node04: all links one way between two hosts with several ranks */
  PART_PATHS,  /* node02_and_node04: the same, both ways */
  PART_PORT,   /* node07:ib0 */
  PART_DEVICE, /* gpu3, node07 */
  PART_TRUNK,  /* leaf1_and_leaf2, or what joins two sockets */
  PART_GROUP,  /* a switch, a leaf, a rail, the host's memory */
  PART_ALL,    /* PART_ALL_LINKS */
};

/* How a link meets a part. Each way of a part has a level of its own, since a part can fail in
 * one direction. A link may meet a part in several ways: a leaf's switch, and its uplink. */
enum part_way {
  WAY_OUT,      /* the data leaves through it */
  WAY_IN,       /* the data arrives through it */
  WAY_THROUGH,  /* either, or both */
  WAY_AFFECTED, /* a fault of the part accounts for the link, which cannot convict it: a
                   collective's member, or the host of a summary */
};

struct part {
  char name[PART_SIZE];
  enum part_type type;
};

struct passage {
  uint32_t part; /* an index into the sweep's parts */
  enum part_way way;
};

struct sweep;

/* Declares that the link added last meets the part `name`. The link's own parts come from its
 * `own_parts`. A failure, such as too long a name, is reported by sweep_inherit(). */
void sweep_pass(struct sweep *sweep, const char *name, enum part_type type, enum part_way way);

/* The index of the part `name`, which is added if it is new; -1 on failure. */
long sweep_part(struct sweep *sweep, const char *name, enum part_type type);

/* The link's `passage_count` passages. Declaring more moves them. */
const struct passage *link_passages(const struct sweep *sweep, const struct link *link);

/* The index of the first device that the link meets in that way, or -1. */
long link_device(const struct sweep *sweep, const struct link *link, enum part_way way);

/* Whether `blame`, a part or a tie of parts, is on the link's path or is blamed for it. */
bool link_meets(const struct sweep *sweep, const struct link *link, const char *blame);

/* A link's passages as records have them: "port>n1:ib0 device>n1 group=leaf1 port<n2:ib0". The
 * caller frees the text, which is NULL if there are none. */
char *parts_format(const struct sweep *sweep, const struct link *link);
/* Declares those for the link added last. */
int parts_parse(struct sweep *sweep, const char *text, struct error *error);

#endif
