/* Why a part is blamed, or is not, told from a judged sweep. The caller frees what is returned. */
#ifndef REASONING_H
#define REASONING_H

#include "model/sweep.h"

/* An array of sentences. */
json_t *reasoning_for(const struct sweep *sweep, const char *part);

/* The links that meet the part, the worst first. */
const struct link **reasoning_links(const struct sweep *sweep, const char *part, size_t *count,
                                    struct error *error);

#endif
