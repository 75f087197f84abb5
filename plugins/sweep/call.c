#include "call.h"

#include "base/clock.h"
#include "model/record.h"
#include "os/installed.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Short enough for collectd to stop within 2 s with a sweep running in each plugin. */
#define GRACE_SECONDS 0.8
/* linkprobe may wait for the lock for one Timeout, sweep for another, and then end its workers. */
#define DEADLINE_SECONDS(timeout) (2 * (timeout) + 20)

static struct child *start(const struct sweep_call *call, int input_fd, struct error *error) {
  const struct sweep_config *config = call->config;
  Dl_info plugin_file;
  char program[PATH_MAX];
  dladdr(config->plugin, &plugin_file);
  if (installed_path(plugin_file.dli_fname, LINKPROBE_FROM_PLUGINDIR, program, error) < 0)
    return NULL;
  const char **argv = calloc(config->count + 5, sizeof *argv);
  if (!argv) {
    error_format(error, "out of memory");
    return NULL;
  }
  size_t count = 0;
  argv[count++] = program;
  argv[count++] = config->plugin->options->command;
  for (size_t i = 0; i < config->count; i++)
    if (config->is_argument[i])
      argv[count++] = config->texts[i];
  if (call->health)
    argv[count++] = "--health";
  if (call->follow_up)
    argv[count++] = "--follow-up";
  struct child *child = child_start(argv, NULL, input_fd, call->watch, error);
  free(argv);
  return child;
}

/* linkprobe's own last words say more than how it ended. */
static void prefer_own_message(const struct child *child, struct error *error) {
  static const char prefix[] = "linkprobe: ";
  const char *message = strstr(child_stderr(child), prefix);
  if (message)
    error_format(error, "%.*s", (int)strcspn(message + strlen(prefix), "\n"),
                 message + strlen(prefix));
}

static int receive(struct child *child, double timeout_seconds, FILE *copy, struct sweep *sweep,
                   struct error *error) {
  double deadline = clock_monotonic_seconds() + DEADLINE_SECONDS(timeout_seconds);
  enum record_result result = RECORD_MORE;
  while (result == RECORD_MORE) {
    const char *line;
    enum child_event event = child_receive_line(child, deadline, &line, error);
    if (event == CHILD_FAILED)
      prefer_own_message(child, error);
    else if (event != CHILD_MESSAGE)
      error_format(error, "linkprobe did not finish in time");
    if (event != CHILD_MESSAGE)
      return -1;
    /* The JSON parser would copy all of it into collectd's heap before it gave up. */
    if (*line != '{')
      return error_set(error, "linkprobe printed rubbish");
    fprintf(copy, "%s\n", line);
    result = record_read_line(line, sweep, RECORD_STATE, error);
  }
  if (result != RECORD_COMPLETE)
    return error_prefix(error, "linkprobe's output");
  return fflush(copy) == 0 ? 0 : error_from_errno(error, "cannot keep the records");
}

int sweep_call_run(const struct sweep_call *call, int *records_fd, struct sweep *sweep,
                   struct error *error) {
  if (*records_fd < 0)
    *records_fd = memfd_create("linkprobe-records", MFD_CLOEXEC);
  int copy_fd = memfd_create("linkprobe-records", MFD_CLOEXEC);
  FILE *copy = copy_fd < 0 ? NULL : fdopen(copy_fd, "w");
  int status = copy && lseek(*records_fd, 0, SEEK_SET) == 0
                   ? 0
                   : error_from_errno(error, "cannot keep the records");
  struct child *child = status == 0 ? start(call, *records_fd, error) : NULL;
  status = child ? receive(child, call->config->options->timeout_seconds, copy, sweep, error) : -1;
  child_stop(child, status == 0 ? 0 : SIGTERM, GRACE_SECONDS);
  if (status == 0 && dup3(copy_fd, *records_fd, O_CLOEXEC) < 0)
    status = error_from_errno(error, "cannot keep the records");
  if (copy)
    fclose(copy);
  else if (copy_fd >= 0)
    close(copy_fd);
  return status;
}
