/* What a block has seen over the months: each part's level by day, and its faults with their ends.
 * It is a file beside the block's state, and no verdict depends on it. */
#ifndef HISTORY_H
#define HISTORY_H

#include "model/sweep.h"
#include "store/state_folder.h"

#define HISTORY_DAYS 90
#define DAY_SECONDS 86400.0

/* A part's level in a sweep is the share of their expected rate that its best links reach, in the
 * direction and under the test where that is lowest. */
struct day {
  uint16_t number;       /* of days since 1970, in UTC */
  uint8_t level_percent; /* the mean over the day's sweeps */
  uint8_t lowest_percent;
  float bytes_per_second; /* the mean rate of those links; 0 if they were down */
};

/* The days of one part on one kind of link. */
struct series {
  char part[PART_SIZE];
  char medium[MEDIUM_SIZE];
  int day_count;
  struct day days[HISTORY_DAYS]; /* in the order in which they came */
  int sweeps;                    /* of the last day, and their sums */
  double level_sum, rate_sum;
};

/* A fault or a warning, from its start to its end. */
struct episode {
  char blame[PART_SIZE];
  char message[MESSAGE_SIZE];
  bool is_warning;
  bool has_cause; /* the message quotes a status or evidence */
  double since_wall_seconds;
  double until_wall_seconds; /* 0 while it stands */
  char ending[16];           /* "cleared", "accepted" or "reset" */
};

/* A zeroed struct is an empty log. */
struct history_log {
  struct series *series;
  size_t series_count;
  struct episode *episodes; /* oldest first */
  size_t episode_count;
};

/* Adds a judged sweep to the history of the state file `state_name`. The caller holds its lock. */
int history_add_sweep(struct state_folder *folder, const char *state_name,
                      const struct sweep *sweep, struct error *error);

/* The same for an operator's change to the state: faults that are gone have this `ending`. */
int history_add_change(struct state_folder *folder, const char *state_name,
                       const struct sweep *sweep, const char *ending, struct error *error);

/* Reads all of it, or with a `part` only what concerns that part. A missing file is an empty log,
 * and a damaged line is passed over. */
int history_load(struct state_folder *folder, const char *state_name, const char *part,
                 struct history_log *log, struct error *error);

void history_clear(struct history_log *log);

#endif
