/* Finds what the previous sweep has of a link or an observation. */
#ifndef PAST_H
#define PAST_H

#include "verdict/recall.h"

/* Each index is -1 if there is none. */
struct match {
  long namesake;
  long own; /* the same hardware's, whatever it was called */
};

/* A link or an observation that cannot tell its hardware is taken to be its namesake. */
struct match past_find_link(struct recall *past, const struct link *link);
struct match past_find_observation(struct recall *past, const char *part, const char *name,
                                   const char *hardware);

/* Gives the observation its memory, and returns where that came from. */
struct match past_give_memory(struct recall *past, struct observation *observation);

#endif
