/* A slow device has a low link to every other, and no two of them can be retested side by side. A
 * few that stay low bear witness for the rest, so that naming it takes no longer among more. */
#ifndef WITNESSES_H
#define WITNESSES_H

#include "model/sweep.h"

struct witnesses;

/* For one pass of retests. The caller frees it with free(). NULL if memory runs out. */
struct witnesses *witnesses_new(const struct sweep *sweep);

/* Takes in a link that has just been retested. */
void witnesses_add(struct witnesses *witnesses, const struct link *link);

/* Whether the link reads as well as any of its device's, and enough of those have been retested. */
bool witnesses_account_for(const struct witnesses *witnesses, const struct link *link);

#endif
