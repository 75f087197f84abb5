/* The steps from each stored version to the next. */
#ifndef STORE_UPGRADE_H
#define STORE_UPGRADE_H

#include "model/sweep.h"

void upgrade_version1(struct sweep *sweep);

/* `notes` are those in the head of the state. */
void upgrade_version2(struct sweep *sweep, json_t *notes);

/* The parts of that step. */
void upgrade_version2_gpus(struct sweep *sweep, json_t *notes);
void upgrade_version2_ports(struct sweep *sweep, json_t *notes);

/* The observation `name` of a part, which is added if there is none. NULL if memory runs out. */
struct observation *upgrade_observation(struct sweep *sweep, const char *part, const char *name,
                                        const char *hardware, enum observation_kind kind);

#endif
