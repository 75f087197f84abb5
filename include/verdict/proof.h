/* Whether a judged sweep proves health, and what keeps it from that. */
#ifndef PROOF_H
#define PROOF_H

#include "model/sweep.h"

enum exit_status { EXIT_HEALTHY, EXIT_FAULT, EXIT_ERROR, EXIT_COULD_NOT_TELL };

/* Healthy needs proof: something was measured or read, nothing that was is low, and no test was cut
 * short. */
enum exit_status proof_exit_status(const struct sweep *sweep, bool is_health_run);

/* Whether its last reading was low without proving anything, or without having been confirmed. */
bool proof_link_is_unproven(const struct link *link);

/* The first that has seen a fault which no later sweep has confirmed yet, or NULL. */
const struct observation *proof_unconfirmed(const struct sweep *sweep);

/* The first that health rests on and that could not be read, or NULL. */
const struct observation *proof_unread(const struct sweep *sweep);

#endif
