/* All that is known of one part, for `linkprobe status PART`. */
#ifndef HISTORY_PART_H
#define HISTORY_PART_H

#include "report/known.h"

/* What one block knows of the part. */
struct part_facts {
  const struct known_block *block;
  const struct link **links; /* that meet it, the worst first */
  size_t link_count;
  struct history_log log; /* of the last HISTORY_DAYS */
  json_t *reasons;        /* an array of sentences */
};

struct known_part {
  char name[PART_SIZE];
  struct part_facts *facts; /* of the blocks that know it */
  size_t fact_count;
  struct outcome outcome;
  json_t *doubts;
};

/* A name that nothing knows is an error, which names some that exist. Call known_part_clear()
 * whatever it returns. */
int known_part_find(const struct known *known, const char *name, struct known_part *part,
                    struct error *error);
void known_part_clear(struct known_part *part);

/* The record in which a sweep describes the device `name`, or NULL. */
const json_t *known_part_device(const struct known_block *block, const char *name);

void known_part_print_json(const struct known *known, const struct known_part *part);

#endif
