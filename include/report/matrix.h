/* The links that a sweep tried under one test, by source and destination. */
#ifndef MATRIX_H
#define MATRIX_H

#include "model/sweep.h"

/* 64 GPUs and their host. */
#define MATRIX_MAX_ENDPOINTS 65

struct axis {
  const char *names[MATRIX_MAX_ENDPOINTS + 1];
  int count; /* one more than MATRIX_MAX_ENDPOINTS stands for too many, and leaves no cells */
};

struct matrix {
  const struct link **links; /* the worst first, and those that were skipped last */
  size_t link_count;
  struct axis rows, columns;
  const struct link *cells[MATRIX_MAX_ENDPOINTS][MATRIX_MAX_ENDPOINTS];
  const char *test;
  double unit; /* in bytes per second, or seconds */
  const char *unit_name;
};

typedef void matrix_visitor(const struct matrix *matrix, void *context);

/* Calls `visit` for each test that was not skipped as a whole, in the sweep's order. */
int matrix_for_each(const struct sweep *sweep, matrix_visitor *visit, void *context,
                    struct error *error);

bool matrix_fits(const struct matrix *matrix, int endpoints);

enum mark { MARK_NONE, MARK_DOUBT, MARK_LOW };
/* MARK_LOW for a confirmed verdict, MARK_DOUBT for a low reading that proves nothing yet. */
enum mark matrix_mark(const struct link *link);
/* "", "?" and "!". */
extern const char *const mark_signs[];

#endif
