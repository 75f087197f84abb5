/* The result of `linkprobe check` as one HTML page that needs no network and no script. */
#ifndef PAGE_H
#define PAGE_H

#include "check/inspection.h"

#include <stdio.h>

/* Write errors show in ferror(). */
int page_write(FILE *file, const struct inspection *inspection, struct error *error);

#endif
