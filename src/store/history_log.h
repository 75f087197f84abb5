/* Changes to a history_log. */
#ifndef HISTORY_LOG_H
#define HISTORY_LOG_H

#include "store/history.h"

/* They bound the file at about 15 MB, and leave room for 8,192 hosts with their switches. */
#define MAX_SERIES 12000
#define MAX_EPISODES 2000

/* Each returns a new element, which moves the others. */
struct series *history_add_series(struct history_log *log, const char *part, const char *medium,
                                  struct error *error);
struct episode *history_add_episode(struct history_log *log, const char *blame,
                                    struct error *error);

int history_save(struct state_folder *folder, const char *state_name, const struct history_log *log,
                 struct error *error);

/* Adds this sweep's level of each part to its day. */
int history_add_levels(struct history_log *log, const struct sweep *sweep, struct error *error);

#endif
