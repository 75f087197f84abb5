/* The pieces of the report's page. */
#ifndef HTML_H
#define HTML_H

#include "check/inspection.h"

#include <stdio.h>

/* Like fprintf(), but every string is escaped, so that no name can become markup. It knows only
 * %s, %d and %%. */
void html(FILE *file, const char *format, ...) PRINTF_LIKE(2, 3);

extern const char html_style[];

/* An SVG drawing of the exam's devices and what joins them, with the blamed parts marked. */
void topology_write(FILE *file, const struct exam *exam);

/* Measured against expected, for each test. */
int heat_maps_write(FILE *file, const struct sweep *sweep, struct error *error);

/* A table of readings; `links` holds `count`, of which the first few are shown. */
void readings_write(FILE *file, const struct link *const *links, size_t count);

#endif
