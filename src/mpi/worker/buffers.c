#include "buffers.h"

#include "cuda/pattern.h"

#include <stdlib.h>
#include <string.h>

#define PAGE_BYTES 4096
#define WORD_STEP PATTERN_WORD(0, 1)

/* Host and device memory are both laid out in regions of one size: the pattern, then the inbox.
 * Pinned memory has a third, for data on its way from the GPU. */
struct buffers {
  size_t capacity_bytes;
  size_t region_bytes;
  uint64_t seed;
  char *host;
  struct device_memory device; /* zero for host buffers */
  unsigned filled_serial, expected_serial;
  size_t filled_bytes, touched_bytes;
};

static size_t region_bytes(size_t capacity_bytes) {
  return (capacity_bytes + PAGE_BYTES) / PAGE_BYTES * PAGE_BYTES;
}

size_t buffers_device_bytes(size_t capacity_bytes) {
  return 2 * region_bytes(capacity_bytes);
}

size_t buffers_pinned_bytes(size_t capacity_bytes) {
  return 3 * region_bytes(capacity_bytes);
}

static uint64_t word_at(const struct buffers *self, unsigned serial, size_t offset) {
  return PATTERN_WORD(self->seed + ((uint64_t)serial << 32), offset / WORD_BYTES);
}

struct buffers *buffers_new(size_t capacity_bytes, uint64_t seed,
                            const struct device_memory *device, struct error *error) {
  struct buffers *self = calloc(1, sizeof *self);
  size_t bytes = region_bytes(capacity_bytes);
  char *host = !self ? NULL : device ? device->pinned : aligned_alloc(PAGE_BYTES, 2 * bytes);
  if (!host) {
    error_format(error, "out of memory for two buffers of %zu bytes", capacity_bytes);
    free(self);
    return NULL;
  }
  *self = (struct buffers){capacity_bytes, bytes, seed, .host = host};
  if (device)
    self->device = *device;
  return self;
}

size_t buffers_capacity_bytes(const struct buffers *self) {
  return self->capacity_bytes;
}

const char *buffers_kind(const struct buffers *self) {
  return !self->device.memory ? "host" : self->device.is_direct ? "cuda_direct" : "cuda_staged";
}

void buffers_expect(struct buffers *self, unsigned serial, size_t bytes) {
  self->expected_serial = serial;
  if (bytes <= self->touched_bytes)
    return;
  memset(self->host + self->region_bytes + self->touched_bytes, 0, bytes - self->touched_bytes);
  self->touched_bytes = bytes;
}

void buffers_fill(struct buffers *self, unsigned serial, size_t bytes) {
  if (serial == self->filled_serial && bytes <= self->filled_bytes)
    return;
  uint64_t *words = (uint64_t *)self->host;
  uint64_t word = word_at(self, serial, 0);
  for (size_t i = 0; i < bytes / WORD_BYTES; i++, word += WORD_STEP)
    words[i] = word;
  if (self->device.memory)
    self->device.upload(self->device.memory, self->host, bytes);
  self->filled_serial = serial;
  self->filled_bytes = bytes;
}

static bool is_staged(const struct buffers *self) {
  return self->device.memory && !self->device.is_direct;
}

static const void *fetch(struct buffers *self, size_t device_offset, size_t offset, size_t bytes) {
  char *copy = self->host + 2 * self->region_bytes + offset;
  self->device.download(copy, self->device.memory + device_offset + offset, bytes);
  return copy;
}

const void *buffers_outgoing(struct buffers *self, size_t offset, size_t bytes) {
  if (is_staged(self))
    return fetch(self, 0, offset, bytes);
  return (self->device.is_direct ? self->device.memory : self->host) + offset;
}

void *buffers_incoming(struct buffers *self, size_t offset) {
  return (self->device.is_direct ? self->device.memory : self->host) + self->region_bytes + offset;
}

void buffers_arrived(struct buffers *self, size_t offset, size_t bytes) {
  if (is_staged(self))
    self->device.upload(self->device.memory + self->region_bytes + offset,
                        buffers_incoming(self, offset), bytes);
}

bool buffers_verify(struct buffers *self, size_t offset, size_t bytes, int senders) {
  const uint64_t *words = self->device.memory ? fetch(self, self->region_bytes, offset, bytes)
                                              : buffers_incoming(self, offset);
  uint64_t expected = word_at(self, self->expected_serial, offset) * senders;
  uint64_t wrong = 0;
  for (size_t i = 0; i < bytes / WORD_BYTES; i++, expected += WORD_STEP * senders)
    wrong |= words[i] ^ expected;
  return !wrong;
}
