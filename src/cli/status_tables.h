/* linkprobe status, for people. */
#ifndef STATUS_TABLES_H
#define STATUS_TABLES_H

#include "report/known_part.h"

void status_print_host(const struct known *known);

int status_print_part(const struct known *known, const struct known_part *part,
                      struct error *error);

#endif
