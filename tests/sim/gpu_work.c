/* The simulated driver's copies, and stand-ins for the kernels in src/gpu/worker/kernels.cu. */
#include "gpu_stream.h"

#include "cuda/pattern.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FATBIN_MAGIC 0xba55ed50U

struct CUfunc_st {
  CUcontext context;
  enum sim_operation_kind kind;
  CUresult (*launch)(CUstream stream, void **arguments); /* from another simulated library */
};

struct CUmod_st {
  struct CUfunc_st functions[4];
};

static int place_of(const struct sim_block *block) {
  return block->is_host ? SIM_HOST : block->context->gpu;
}

static void *pointer(const struct sim_block *block, CUdeviceptr address) {
  return block->memory + (address - (CUdeviceptr)block->memory);
}

/* A NULL context stands for pinned host memory. */
static CUresult queue_copy(CUdeviceptr sink, CUcontext to, CUdeviceptr source, CUcontext from,
                           size_t bytes, CUstream stream) {
  const struct sim_block *blocks[] = {sim_find_block(source, bytes), sim_find_block(sink, bytes)};
  const struct CUctx_st *owners[] = {from, to};
  for (int i = 0; i < 2; i++)
    if (!blocks[i] || blocks[i]->is_host != !owners[i] ||
        (!blocks[i]->is_portable && blocks[i]->context != (owners[i] ? owners[i] : sim_current)))
      return CUDA_ERROR_INVALID_VALUE;
  bool direct =
      from && to &&
      (sim_current == from ? sim_has_peer_access(from, to) : sim_has_peer_access(to, from));
  return sim_queue(stream, (struct sim_operation){.kind = SIM_COPY,
                                                  .flow = {place_of(blocks[0]), place_of(blocks[1]),
                                                           direct, from && sim_current == to},
                                                  .source = pointer(blocks[0], source),
                                                  .sink = pointer(blocks[1], sink),
                                                  .bytes = bytes});
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr sink, const void *source, size_t bytes, CUstream stream) {
  return queue_copy(sink, sim_current, (CUdeviceptr)source, NULL, bytes, stream);
}

CUresult cuMemcpyDtoHAsync(void *sink, CUdeviceptr source, size_t bytes, CUstream stream) {
  return queue_copy((CUdeviceptr)sink, NULL, source, sim_current, bytes, stream);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr sink, CUcontext to, CUdeviceptr source, CUcontext from,
                           size_t bytes, CUstream stream) {
  return to && from ? queue_copy(sink, to, source, from, bytes, stream)
                    : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  if (sim_ready() || *(const uint32_t *)image != FATBIN_MAGIC)
    return sim_ready() ? sim_ready() : CUDA_ERROR_INVALID_IMAGE;
  if (!(*module = calloc(1, sizeof **module)))
    return CUDA_ERROR_OUT_OF_MEMORY;
  for (int i = 0; i < 4; i++)
    (*module)->functions[i] = (struct CUfunc_st){.context = sim_current, .kind = SIM_COPY + i};
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  static const char *const names[] = {"copy", "fill", "check", "chase"};
  for (int i = 0; i < 4; i++) {
    *function = &module->functions[i];
    if (strcmp(name, names[i]) == 0)
      return CUDA_SUCCESS;
  }
  char symbol[64];
  snprintf(symbol, sizeof symbol, "sim_launch_%s", name);
  if (!(*function = calloc(1, sizeof **function)))
    return CUDA_ERROR_OUT_OF_MEMORY;
  **function = (struct CUfunc_st){.context = sim_current, .launch = dlsym(RTLD_DEFAULT, symbol)};
  return (*function)->launch ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

/* What a kernel in the current context may touch. */
static const struct sim_block *addressable(CUdeviceptr address, size_t bytes) {
  const struct sim_block *block = sim_find_block(address, bytes);
  bool allowed = block && (block->context == sim_current || block->is_portable ||
                           (!block->is_host && sim_has_peer_access(sim_current, block->context)));
  return allowed && address % (bytes < 16 ? bytes : 16) == 0 ? block : NULL;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra) {
  if (sim_ready() || function->context != sim_current)
    return sim_ready() ? sim_ready() : CUDA_ERROR_INVALID_HANDLE;
  if (!grid_x || !grid_y || !grid_z || block_x * block_y * block_z - 1 >= 1024 || shared_bytes ||
      extra)
    return CUDA_ERROR_INVALID_VALUE;
  if (function->launch)
    return function->launch(stream, arguments);
  CUdeviceptr data = *(CUdeviceptr *)arguments[0], result = *(CUdeviceptr *)arguments[1];
  size_t bytes = *(uint64_t *)arguments[2] * sizeof(uint64_t);
  const struct sim_block *first = addressable(data, bytes);
  const struct sim_block *second =
      addressable(result, function->kind == SIM_COPY ? bytes : sizeof(uint32_t));
  /* As on a GPU, the launch succeeds and everything after it fails. */
  if (!first || !second) {
    sim_sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
    return CUDA_SUCCESS;
  }
  struct sim_flow flow = {place_of(first), sim_current->gpu, .has_peer_access = true};
  if (function->kind == SIM_COPY)
    flow.to = place_of(second);
  if (function->kind == SIM_FILL)
    flow = (struct sim_flow){flow.to, flow.from, .has_peer_access = true};
  flow.is_pulled = flow.from != SIM_HOST && flow.to == sim_current->gpu;
  return sim_queue(stream, (struct sim_operation){.kind = function->kind,
                                                  .flow = flow,
                                                  .source = pointer(first, data),
                                                  .sink = pointer(second, result),
                                                  .bytes = bytes,
                                                  .value = *(uint64_t *)arguments[3]});
}

/* Memory-bound, so that a whole default sweep can be simulated in seconds. */
__attribute__((no_sanitize("address", "undefined"))) static bool
fill_or_compare(uint64_t *data, size_t words, uint64_t seed, bool fills) {
  uint64_t word = PATTERN_WORD(seed, 0), differences = 0;
  const uint64_t step = PATTERN_WORD(seed, 1) - word;
  for (size_t i = 0; i < words; i++, word += step) {
    if (fills)
      data[i] = word;
    else
      differences |= data[i] ^ word;
  }
  return differences;
}

void sim_perform(const struct sim_operation *operation) {
  uint64_t *data = operation->source, words = operation->bytes / sizeof *data;
  bool differs = false;
  if (operation->kind == SIM_COPY)
    memcpy(operation->sink, operation->source, operation->bytes);
  else if (operation->kind != SIM_CHASE)
    differs = fill_or_compare(data, words, operation->value, operation->kind == SIM_FILL);
  for (uint64_t hop = 0, index = 0; operation->kind == SIM_CHASE && hop < CHASE_HOPS; hop++) {
    differs |= data[index] != PATTERN_WORD(operation->value, index);
    index = CHASE_NEXT(data[index], hop, words);
  }
  if (differs)
    *(uint32_t *)operation->sink = 1;
}
