/* Reads what version 1 of the records and the state left unsaid. It declared no parts: they were
 * in the names of a link's ends, NAME[:PORT][:rN], and in its class. */
#ifndef VERSION1_H
#define VERSION1_H

#include "model/sweep.h"

/* Completes the design of the link added last from its record, which has no "medium". */
void version1_read_design(struct sweep *sweep, const json_t *record);

#endif
