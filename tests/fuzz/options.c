/* Input: lines of "Key value", given to the options of both probes. That covers sizes, times, lists
 * of GPUs, host ranges, groups, rails, grids and Expect. What is accepted must be within its
 * limits, and what is not must be told why. */
#include "gpu/options.h"
#include "fuzz.h"
#include "launch/fabric.h"
#include "mpi/options.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

static void require_in_range(const struct option_spec *spec, const void *field) {
  double value = spec->min;
  if (spec->parse == option_integer)
    value = *(const int *)field;
  else if (spec->parse == option_bytes)
    value = (double)*(const int64_t *)field;
  else if (spec->parse == option_number || spec->parse == option_seconds)
    value = *(const double *)field;
  REQUIRE(value >= spec->min && value <= spec->max);
}

static void set_option(const struct option_set *set, struct sweep_options *options, char *value) {
  const char *key = strsep(&value, " ");
  const struct option_spec *spec;
  for (size_t i = 0; value && (spec = options_spec(set, i)); i++) {
    struct error error = {""};
    if (strcasecmp(spec->key, key) != 0)
      continue;
    if (options_parse(options, spec, value, &error) == 0)
      require_in_range(spec, (char *)options + spec->offset);
    else
      REQUIRE(*error.message);
  }
}

static void require_usable_expectations(const struct expectations *expect) {
  struct link link = {.src = "gpu0", .dst = "gpu1", .test = "write", .class = "nvlink18.h100"};
  REQUIRE(expect_find(expect, &link) >= 0);
  for (int i = 0; i < expect->count; i++)
    REQUIRE(isnormal((float)expect->items[i].value) && expect->items[i].value > 0);
}

/* Host names become a launcher's arguments, and parts of the names of metrics. */
static void require_safe_hosts(const struct mpi_options *options) {
  struct error error;
  struct fabric *fabric = fabric_new(&options->launch, &error);
  REQUIRE(fabric);
  for (int i = 0; i < fabric->host_count; i++) {
    const char *name = fabric->hosts[i].name;
    REQUIRE(isalnum(*name) && fabric_find(fabric, name) == i);
    for (; *name; name++)
      REQUIRE(isalnum(*name) || strchr(".-_", *name));
    int member = (i + 1) * fabric->ranks_per_host - 1;
    REQUIRE(fabric_find_member(fabric, fabric_member_name(fabric, member, true).text) == member);
  }
  fabric_free(fabric);
}

static void try_options(const struct option_set *set, const uint8_t *data, size_t size) {
  struct error error = {""};
  struct sweep_options *options = options_new(set, &error);
  char *text = strndup((const char *)data, size);
  for (char *rest = text; rest;)
    set_option(set, options, strsep(&rest, "\n"));
  require_usable_expectations(&options->rules.expect);
  if (options_finish(set, options, &error) < 0)
    REQUIRE(*error.message);
  else if (set == &mpi_options)
    require_safe_hosts((struct mpi_options *)options);
  free(options);
  free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  try_options(&gpu_options, data, size);
  try_options(&mpi_options, data, size);
  return 0;
}
