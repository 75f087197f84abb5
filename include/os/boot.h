/* This host's current boot. */
#ifndef BOOT_H
#define BOOT_H

#include <stddef.h>

/* What tells it from every other boot; empty if that cannot be read. */
void boot_read_id(char *id, size_t size);

/* INFINITY if it cannot be read. */
double boot_age_seconds(void);

#endif
