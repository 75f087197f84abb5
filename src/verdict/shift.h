/* Links that fall alike just as their software changes. */
#ifndef SHIFT_H
#define SHIFT_H

#include "references.h"

/* Makes one warning of them, and has them learned afresh. Returns how many they are, or -1. */
int shift_follow(struct sweep *sweep, const struct assessment *assessments, struct error *error);

#endif
