#include "siblings.h"

#include <stdbool.h>
#include <stdlib.h>

static int compare_votes(const void *left, const void *right) {
  const struct vote *a = left, *b = right;
  if (a->value != b->value)
    return a->value > b->value ? -1 : 1;
  return (a->owner > b->owner) - (a->owner < b->owner);
}

void siblings_sort(struct vote *votes, size_t count) {
  qsort(votes, count, sizeof *votes, compare_votes);
}

static bool is_near(const struct vote *vote, const struct vote *better, double margin) {
  return vote->value >= better->value * (1 - margin);
}

size_t siblings_standard(const struct vote *sorted, size_t count, size_t lucky, double margin) {
  size_t near = lucky + 1;
  while (near < count && is_near(&sorted[near], &sorted[lucky], margin))
    near++;
  return (near - 1) / 2;
}

long siblings_reference(const struct vote *sorted, size_t count, size_t standard, size_t own,
                        double margin) {
  if (own != standard)
    return (long)standard;
  if (own + 1 < count && is_near(&sorted[own + 1], &sorted[own], margin))
    return (long)own + 1;
  return (long)own - 1;
}
