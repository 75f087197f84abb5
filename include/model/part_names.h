/* The names of parts. A plain name is DEVICE[:PORT][:RANK], or a group's. A link, a pair and a tie
 * join plain names. This is the one place that takes them apart. */
#ifndef PART_NAMES_H
#define PART_NAMES_H

#include "model/link.h"

#define PART_ALL_LINKS "all_links"
/* Between the parts of a tie. */
#define PART_TIE "_or_"

struct part_name {
  char text[PART_SIZE];
};

/* "a_to_b". */
struct part_name part_link_name(const char *from, const char *to);
/* "a_and_b", whichever is given first. */
struct part_name part_pair_name(const char *a, const char *b);

/* Steps through the parts of a tie, or once through any other name. Start with `*rest` at the
 * name. Returns false after the last. */
bool part_next_choice(const char **rest, struct part_name *choice);

/* The same through all the plain names in it. */
bool part_next_plain_name(const char **rest, struct part_name *name);

/* Whether it is a link or a pair, and then its two ends. */
bool part_ends(const char *name, struct part_name ends[2]);

bool part_is_plain(const char *name);
bool part_is_tie(const char *name);

/* Whether `blame` is `part`, or a tie that includes it. */
bool part_is_among(const char *part, const char *blame);

/* The same, or one of its links or pairs, or a part inside it: node07:ib0 concerns node07. */
bool part_concerns(const char *blame, const char *part);

/* "node07" of "node07:ib0:r1". */
struct part_name part_device(const char *plain_name);

#endif
