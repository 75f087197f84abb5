/* The mpirun of Open MPI 4 and 5. */
#include "operations.h"

#include "base/parse.h"

#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The daemon's connection, and one to spare. */
#define DESCRIPTORS_PER_HOST 2
#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/* Each setting as release 4 and release 5 call it. Variables, unlike arguments, can be given to
 * both, and yield to the user's own. */
static const struct {
  const char *ompi, *prte, *value;
} settings[] = {
    /* Ranks do not call MPI_Finalize, which needs the whole fabric to work. */
    {"orte_allowed_exit_without_sync", "prte_allowed_exit_without_sync", "1"},
    /* Ranks bind themselves, near their port or GPU. */
    {"hwloc_base_binding_policy", "hwloc_default_binding_policy", "none"},
    /* No host starts another or passes on its reports, or a dead one would take others with it. */
    {"plm_rsh_no_tree_spawn", "plm_ssh_no_tree_spawn", "1"},
    {"routed_radix", "rml_base_radix", "8192"},
    {"orte_keep_fqdn_hostnames", "prte_keep_fqdn_hostnames", "1"},
    /* A daemon that is cut off before it has ranks would wait for eight minutes. */
    {"oob_tcp_keepalive_time", "oob_tcp_keepalive_time", "10"},
    {"oob_tcp_keepalive_intvl", "oob_tcp_keepalive_intvl", "5"},
};

static int choose_worker(struct launcher *self, struct error *error) {
  return launcher_find_worker(self, OPENMPI_WORKER, error);
}

static int reserve(struct launcher *self, struct error *error) {
  (void)error;
  launcher_fit_descriptors(self, DESCRIPTORS_PER_HOST);
  return 0;
}

static void add_settings(const struct launcher *self, struct command *command) {
  for (size_t i = 0; i < COUNT_OF(settings); i++) {
    command_set(command, "OMPI_MCA_%s=%s", settings[i].ompi, settings[i].value);
    command_set(command, "PRTE_MCA_%s=%s", settings[i].prte, settings[i].value);
  }
  command_set(command, "OMPI_MCA_odls_base_sigkill_timeout=0");
  /* Ranks choose for themselves how to wait. A yield would look like a wait for a CPU. */
  command_set(command, "OMPI_MCA_mpi_yield_when_idle=0");
  /* The probes run as root only where User says so. */
  command_set(command, "OMPI_ALLOW_RUN_AS_ROOT=1");
  command_set(command, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1");
  if (!self->options->launcher.count) {
    command_set(command, "OMPI_MCA_plm=isolated");
    command_set(command, "OMPI_MCA_ras=^slurm");
  }
}

/* Neither changes how data moves. */
static void shorten_start(const struct launch *launch, struct command *command) {
  /* hwloc finds PCI devices by itself. These add their names, displays and OpenCL's devices. */
  command_set(command, "HWLOC_PLUGINS_BLACKLIST=hwloc_pci.so,hwloc_gl.so,hwloc_opencl.so");
  COMMAND_ADD(command, "-x", "HWLOC_PLUGINS_BLACKLIST");
  /* PMIx would keep the job's data in files, for a host's ranks to share. */
  if (launch->ranks_per_host == 1)
    command_set(command, "PMIX_MCA_gds=hash");
}

/* An mpirun outside the system's folders gives its own libraries to the ranks on other hosts. Those
 * on this host must get the same. */
static void use_own_libraries(const struct launcher *self, const char *program,
                              struct command *command) {
  char found[PATH_MAX], real[PATH_MAX], library[PATH_MAX];
  if (!command_find(program, found) || !realpath(found, real))
    return;
  snprintf(library, sizeof library, "%s/lib/libmpi.so.40", dirname(dirname(real)));
  if (access(library, R_OK) < 0)
    return;
  const char *others = options_variable(&self->options->sweep, "LD_LIBRARY_PATH");
  if (others && *others)
    command_set(command, "LD_LIBRARY_PATH=%s:%s", dirname(library), others);
  else
    command_set(command, "LD_LIBRARY_PATH=%s", dirname(library));
  command->extends_library_path = true;
  if (!others)
    COMMAND_ADD(command, "-x", "LD_LIBRARY_PATH");
}

/* Some belong to a host or a session, and mpirun passes on its own by itself. */
static bool is_for_ranks(const char *variable) {
  static const char *const starts[] = {"HOSTNAME=", "DISPLAY=", "TMPDIR=", "SSH_",  "XDG_", "_=",
                                       "SLURM",     "PMI",      "OMPI_",   "PRTE_", "PWD="};
  for (size_t i = 0; i < COUNT_OF(starts); i++)
    if (strncmp(variable, starts[i], strlen(starts[i])) == 0)
      return false;
  return variable[strspn(variable, NAME_LETTERS)] == '=';
}

/* Hydra and srun pass on the whole environment, and mpirun only what it is told to. */
static void pass_on(const char *const *variables, struct command *command) {
  for (; *variables; variables++) {
    if (!is_for_ranks(*variables))
      continue;
    COMMAND_ADD(command, "-x");
    command_add_format(command, "%.*s", (int)strcspn(*variables, "="), *variables);
  }
}

static void compose(const struct launcher *self, const struct launch *launch,
                    struct command *command) {
  const struct option_texts *words = &self->options->launcher;
  command_add_all(command, words->items, words->count);
  if (!words->count)
    COMMAND_ADD(command, OPENMPI_MPIRUN);
  add_settings(self, command);
  shorten_start(launch, command);
  use_own_libraries(self, words->count ? words->items[0] : OPENMPI_MPIRUN, command);
  pass_on((const char *const *)environ, command);
  pass_on(self->options->sweep.environment.items, command);
  /* The other ways of mapping put this host first, or follow a scheduler's order. */
  COMMAND_ADD(command, "--wdir", "/", "--map-by", "seq:oversubscribe");
  /* One word for all ranks could be longer than Linux allows. */
  for (int i = 0; i < launch->host_count; i++) {
    char *host = launcher_list_hosts(self, &(struct launch){launch->hosts + i, .host_count = 1},
                                     launch->ranks_per_host);
    COMMAND_ADD(command, "--host", host);
    free(host);
  }
  COMMAND_ADD(command, "-n");
  command_add_format(command, "%d", launch->host_count * launch->ranks_per_host);
}

const struct launcher_operations openmpi_operations = {
    .logs_in = true,
    .waits_for_all = true,
    .stop_signal = SIGTERM,
    .choose_worker = choose_worker,
    .reserve = reserve,
    .compose = compose,
};
