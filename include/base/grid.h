/* Text in aligned columns. */
#ifndef GRID_H
#define GRID_H

#include "base/terminal.h"

#include <stdio.h>

#define GRID_MAX_COLUMNS 48

struct grid {
  const char *alignment; /* 'l' or 'r' for each column */
  /* These may be changed once it is open. */
  int indent, gap;
  int longest_label; /* a first cell that is longer gets a line of its own; 0 for no limit */
  enum tone tone;    /* of the cells that are added next */
  FILE *cells;       /* each is its tone's digit, its text and a NUL */
  char *text;
  size_t size;
};

/* `headings` are separated by '|', and may be NULL. The grid must not move until it is printed. */
int grid_open(struct grid *grid, const char *alignment, const char *headings, struct error *error);

/* Fills the next cell. Control characters become spaces. */
void grid_add(struct grid *grid, const char *format, ...) PRINTF_LIKE(2, 3);

/* Prints it to the standard output, and frees it. */
int grid_print(struct grid *grid, struct error *error);

/* Turns control characters, which could steer a terminal or end a line, into spaces. */
void blank_controls(char *text);

#endif
