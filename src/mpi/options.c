#include "mpi/options.h"

#include "base/parse.h"
#include "base/text.h"
#include "launch/fabric.h"
#include "nccl/nccl.h"
#include "os/installed.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#define SEPARATORS ", \t\r\n"
#define MAX_RANKS 32768

static const char *const test_names[] = {"ring",      "pairs",   "halo",          "rma", "barrier",
                                         "allreduce", "nvshmem", NCCL_TEST_NAMES, NULL};
static const char *const buffer_names[] = {"host", "cuda", NULL};
static const char *const when_busy_names[] = {"skip", "probe", NULL};

/* Copies the next word and returns what follows it; NULL if there is none. */
static const char *next_word(const char *text, const char *separators, char word[64]) {
  text += strspn(text, separators);
  size_t length = strcspn(text, separators);
  snprintf(word, 64, "%.*s", (int)length, text);
  return length ? text + length : NULL;
}

static int parse_rails(const struct option_spec *spec, const char *text, void *field,
                       struct error *error) {
  (void)spec;
  struct rail_names *rails = field;
  for (char word[64]; (text = next_word(text, SEPARATORS, word));)
    if (rail_names_add(rails, word, error) < 0)
      return -1;
  return rails->count ? 0 : error_set(error, "names no port");
}

static int parse_grid(const struct option_spec *spec, const char *text, void *field,
                      struct error *error) {
  (void)spec;
  struct grid grid = {0};
  for (char word[64]; (text = next_word(text, SEPARATORS "xX", word));) {
    int64_t extent;
    if (grid.dimensions == GRID_MAX_DIMENSIONS)
      return error_set(error, "has more than %d dimensions", GRID_MAX_DIMENSIONS);
    if (parse_integer(word, 0, MAX_RANKS, &extent, error) < 0)
      return -1;
    grid.extents[grid.dimensions++] = (int)extent;
  }
  if (!grid.dimensions)
    return error_set(error, "needs extents, such as 4x2");
  *(struct grid *)field = grid;
  return 0;
}

#define FIELD(name) OPTION_FIELD(struct mpi_options, name)

static const struct option_spec specs[] = {
    {"Hosts", "LIST", "such as 'node[01-16],login1' (the Slurm allocation, else this host)",
     option_texts, FIELD(launch.hosts)},
    {"Launcher", "WORD", NULL, option_texts, FIELD(launch.launcher), .flags = OPTION_EACH},
    {"Worker", "PATH", "a worker built for the site's own MPI (by the launcher)", option_text,
     FIELD(launch.worker)},
    {"RanksPerHost", "N", "ranks on each host (2 on a single host, else 1)", option_integer,
     FIELD(launch.ranks_per_host), 1, 64, .flags = OPTION_SHAPES_VALUES},
    {"Rails", "PORTS", "network ports to take in turn (the active RDMA ports)", parse_rails,
     FIELD(launch.rails)},
    {"Groups", "[LEAF=]LIST",
     "hosts on one leaf switch, or a topology.conf; after RAIL: for one rail; may be repeated",
     option_texts, FIELD(launch.groups), .flags = OPTION_EACH},
    {"Tests", "LIST", "what to measure (ring, pairs, barrier):", option_choices, FIELD(tests),
     .choices = test_names, .flags = OPTION_NARROWS},
    {"Grid", "AxBxCxD", "the halo's grid; MPI chooses where it is 0 (0x0x0)", parse_grid,
     FIELD(grid), .flags = OPTION_SHAPES_VALUES},
    {"Size", "BYTES", "of each transfer and halo face (sized by time)", option_bytes,
     FIELD(size_bytes), 8, 1 << 30, .flags = OPTION_SHAPES_VALUES},
    {"Repetitions", "N", "samples for each reading (until they agree)", option_integer,
     FIELD(repetitions), 1, 1000, .flags = OPTION_SHAPES_VALUES},
    {"Buffers", "WHERE", "the memory of ring, pairs and halo (host):", option_choice,
     FIELD(buffers), .choices = buffer_names, .flags = OPTION_SHAPES_VALUES},
    {"ForceDirect", NULL, "give GPU memory to an MPI that does not say it takes it", option_boolean,
     FIELD(force_direct), .flags = OPTION_SHAPES_VALUES},
    {"ShareGpus", NULL, "allow more ranks on a host than it has GPUs", option_boolean,
     FIELD(share_gpus)},
    {"ThroughPorts", NULL, "make NCCL use the network ports inside a host too", option_boolean,
     FIELD(through_ports), .flags = OPTION_SHAPES_VALUES},
    {"WhenBusy", "ACTION", "on a host whose GPU runs a job (skip):", option_choice,
     FIELD(when_busy), .choices = when_busy_names},
    {0},
};

static void set_defaults(struct sweep_options *sweep) {
  ((struct mpi_options *)sweep)->grid.dimensions = 3;
}

/* Slurm's prologs and epilogs have a job's variables too, and collectd may have been started in
 * one. Neither speaks for its user. */
static void adopt_allocation(struct mpi_options *options) {
  const char *id = getenv("SLURM_JOB_ID"), *nodes = getenv("SLURM_JOB_NODELIST");
  if (!id || !nodes || getenv("SLURM_SCRIPT_CONTEXT") || options->launch.sweep.plugin)
    return;
  options->launch.allocation_id = strtol(id, NULL, 10);
  options->launch.allocation_nodes = nodes;
  options->launch.is_called_by_root = geteuid() == 0;
  if (!options->launch.hosts.count)
    options->launch.hosts.items[options->launch.hosts.count++] = nodes;
}

static int check_launcher(const struct fabric *fabric, struct error *error) {
  const char *program = fabric->options->launcher.items[0];
  if (!program && !fabric->is_local)
    return error_set(error, "Hosts other than this one need a Launcher, such as mpiexec or srun "
                            "(on the command line, after --)");
  if (program && (!*program || (strpbrk(program, " \t") && access(program, F_OK) < 0)))
    return error_set(error,
                     "Launcher: \"%.80s\" is no program; quote each argument by itself, "
                     "because no shell splits them",
                     program);
  return 0;
}

static int check_ranks(const struct fabric *fabric, struct error *error) {
  const struct mpi_options *options = mpi_options_of(fabric);
  int count = fabric_member_count(fabric);
  if (count > MAX_RANKS)
    return error_set(error, "Hosts and RanksPerHost make %d ranks; the limit is %d", count,
                     MAX_RANKS);
  if (count < 2 && options->tests != 1 << TEST_NVSHMEM)
    return error_set(error, "RanksPerHost: one rank alone can run no test but nvshmem");
  if (!grid_fits(options->grid.extents, options->grid.dimensions, count))
    return error_set(error, "Grid does not fit the %d ranks of Hosts and RanksPerHost", count);
  return 0;
}

static bool allocation_can_run_nccl(const struct sweep_options *options) {
  char path[PATH_MAX];
  struct error unused;
  return options->hosts_have_gpus && installed_worker("linkprobe-nccl", path, &unused) == 0;
}

static uint64_t default_tests(const struct sweep_options *options) {
  uint64_t tests = 1 << TEST_RING | 1 << TEST_PAIRS | 1 << TEST_BARRIER;
  /* `check` adds NCCL's all-reduce, once, for it takes all rails together. */
  if (options->rules.strict && options->turn == 0 && allocation_can_run_nccl(options))
    tests |= 1 << MPI_TEST_COUNT;
  return tests;
}

static int finish(struct sweep_options *sweep, struct error *error) {
  struct mpi_options *options = (struct mpi_options *)sweep;
  if (!options->tests)
    options->tests = default_tests(sweep);
  options->nccl_tests = (unsigned)(options->tests >> MPI_TEST_COUNT);
  options->tests &= (1 << MPI_TEST_COUNT) - 1;
  if (options->through_ports && !options->nccl_tests)
    return error_set(error, "ThroughPorts needs Tests \"nccl\"");
  if (options->force_direct && options->buffers != BUFFERS_CUDA)
    return error_set(error, "ForceDirect needs Buffers \"cuda\"");
  options->launch.needs_gpus = mpi_options_need_gpus(options) || options->nccl_tests;
  adopt_allocation(options);
  struct fabric *fabric = fabric_new(&options->launch, error);
  if (fabric && !fabric->is_local && options->launch.allocation_id &&
      !options->launch.launcher.count)
    options->launch.launcher.items[options->launch.launcher.count++] = "srun";
  bool valid = fabric && check_launcher(fabric, error) == 0 && check_ranks(fabric, error) == 0;
  fabric_free(fabric);
  return valid ? 0 : -1;
}

const struct option_set mpi_options = {.command = "mpi",
                                       .specs = specs,
                                       .rest_key = "Launcher",
                                       .size = sizeof(struct mpi_options),
                                       .set_defaults = set_defaults,
                                       .finish = finish};
