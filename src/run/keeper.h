/* Carries a block's state from one run to the next: through the state folder, and through the
 * plugin, which hands back what the last run printed. What goes wrong is a notice in the sweep. */
#ifndef KEEPER_H
#define KEEPER_H

#include "run/probe.h"
#include "store/store.h"

/* Set the first four members, and zero the rest. */
struct keeper {
  struct state_folder *folder; /* NULL if this run is to leave it alone */
  struct store_name file;
  struct run *run;
  struct sweep *previous;
  bool may_store;
  double stored_wall_seconds; /* of the sweep that was found in the folder */
  FILE *stored;               /* this sweep as it was stored, if that is what the plugin needs */
};

/* Fills `previous`, but for a large fabric's healthy links on each rail. */
void keeper_load(struct keeper *keeper);
/* Adds those of the rail that the sweep has planned. */
void keeper_load_rail(struct keeper *keeper);

/* With `only_news`, a sweep that changes nothing is stored only now and then. */
void keeper_store(struct keeper *keeper, bool only_news);

/* Prints the state for the plugin, and clears the sweep. The folder may be closed by now. */
void keeper_print(struct keeper *keeper);

#endif
