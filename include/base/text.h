/* Strings in fixed buffers. */
#ifndef TEXT_H
#define TEXT_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Copies into an array, cutting what does not fit. */
#define TEXT_COPY(array, text) text_copy((array), sizeof(array), (text))
void text_copy(char *buffer, size_t size, const char *text);
/* Adds to the text in an array, after `separator` if there is some. */
#define TEXT_APPEND(array, separator, ...)                                                         \
  text_append((array), sizeof(array), (separator), __VA_ARGS__)
void text_append(char *buffer, size_t size, const char *separator, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Replaces all but printable ASCII, so that foreign text is safe in a log, a terminal or JSON. */
void text_make_printable(char *text);

bool text_starts_with(const char *text, const char *start);

/* Whether it matches [a-z0-9_]+. */
bool text_is_name(const char *text);

/* A hash that is the same in every release, continued from `digest` (0 to start). */
uint64_t text_digest(uint64_t digest, const void *bytes, size_t size);

#endif
