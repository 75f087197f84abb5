#include "base/text.h"

#include <stdarg.h>
#include <string.h>

void text_copy(char *buffer, size_t size, const char *text) {
  *(char *)mempcpy(buffer, text, strnlen(text, size - 1)) = '\0';
}

void text_append(char *buffer, size_t size, const char *separator, const char *format, ...) {
  size_t used = strlen(buffer);
  text_copy(buffer + used, size - used, used ? separator : "");
  used += strlen(buffer + used);
  va_list args;
  va_start(args, format);
  vsnprintf(buffer + used, size - used, format, args);
  va_end(args);
}

void text_make_printable(char *text) {
  for (; *text; text++)
    if (*text < ' ' || *text > '~')
      *text = strchr("\t\r\n", *text) ? ' ' : '?';
}

bool text_starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

bool text_is_name(const char *text) {
  return *text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

uint64_t text_digest(uint64_t digest, const void *bytes, size_t size) {
  /* FNV-1a */
  digest = digest ? digest : 0xcbf29ce484222325U;
  for (size_t i = 0; i < size; i++)
    digest = (digest ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
  return digest;
}
