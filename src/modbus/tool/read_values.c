#include "read.h"

#include "base/array.h"
#include "base/text.h"
#include "conf_file.h"
#include "modbus/config.h"
#include "os/installed.h"
#include "place.h"
#include "values.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

struct value_reader {
  const struct read_options *options;
  struct mb_item blocks;
  struct mb_config config;
  struct mb_pool pool;
  size_t host_count;
  struct mb_host **hosts;
  char other_hosts[256]; /* that --host or --unit passed over */
};

static void log_mistake(const char *message) {
  fprintf(stderr, "linkprobe: %s\n", message);
}

/* Takes the host over, whatever the outcome. */
static int add_host(struct value_reader *reader, struct mb_host *host, struct error *error) {
  /* A poll is asked for when it is wanted, and always reported. */
  for (struct mb_slave *slave = host->slaves; slave; slave = slave->next)
    slave->options.interval_seconds = 0;
  struct mb_host **hosts =
      array_with_room(reader->hosts, reader->host_count, sizeof(struct mb_host *));
  if (hosts)
    reader->hosts = hosts;
  int status = hosts ? place_check_free(&host->endpoint, error) : error_no_memory(error);
  if (status < 0 || mb_host_join(host, &reader->pool, values_keep_report, error) < 0) {
    mb_host_free(host);
    return -1;
  }
  hosts[reader->host_count++] = host;
  return 0;
}

static int take_configured_host(void *context, struct mb_host *host, struct error *error) {
  struct value_reader *reader = context;
  const struct read_options *options = reader->options;
  if (options->member.id != NO_UNIT)
    mb_host_keep_unit(host, options->member.id);
  bool is_named = !*options->host || strcasecmp(options->host, host->name) == 0;
  if (!options->place && is_named && host->slaves)
    return add_host(reader, host, error);
  TEXT_APPEND(reader->other_hosts, ", ", "%s", host->name);
  mb_host_free(host);
  return 0;
}

static int fail_with_shipped_names(const char *name, const char *folder, struct error *error) {
  char pattern[PATH_MAX], names[256] = "";
  snprintf(pattern, sizeof pattern, "%s/*.conf", folder);
  glob_t files = {0};
  glob(pattern, 0, NULL, &files);
  for (size_t i = 0; i < files.gl_pathc; i++) {
    const char *file = basename(files.gl_pathv[i]);
    TEXT_APPEND(names, ", ", "%.*s", (int)strcspn(file, "."), file);
  }
  globfree(&files);
  return error_set(error, "--profile: \"%.80s\" is neither a file nor one of: %s", name, names);
}

static int load_profile_file(struct value_reader *reader, struct error *error) {
  const char *name = reader->options->profile;
  if (strpbrk(name, "/.") || strcmp(name, "-") == 0)
    return conf_file_load(name, &reader->blocks, error);
  char folder[PATH_MAX], path[PATH_MAX];
  if (installed_path("/proc/self/exe", PROFILES_FROM_WORKERS, folder, error) < 0)
    return -1;
  snprintf(path, sizeof path, "%s/%s.conf", folder, name);
  if (access(path, F_OK) == 0)
    return conf_file_load(path, &reader->blocks, error);
  if (access(name, F_OK) == 0)
    return conf_file_load(name, &reader->blocks, error);
  return fail_with_shipped_names(name, folder, error);
}

static const char *only_profile_name(const struct value_reader *reader, struct error *error) {
  const char *name = NULL;
  int count = 0;
  for (int i = 0; i < reader->blocks.child_count; i++) {
    const struct mb_item *plugin = &reader->blocks.children[i];
    for (int k = 0; k < plugin->child_count; k++) {
      if (mb_item_is(&plugin->children[k], "Profile") && plugin->children[k].value_count) {
        name = plugin->children[k].values[0].text;
        count++;
      }
    }
  }
  if (count == 1)
    return name;
  error_format(error, "%s holds %d profiles inside <Plugin modbus_poll>, not one%s",
               reader->options->profile, count,
               count ? "; give the file as --config, and a name as --profile" : "");
  return NULL;
}

static int add_profile_host(struct value_reader *reader, struct error *error) {
  const struct read_options *options = reader->options;
  const char *name = *options->config ? options->profile : only_profile_name(reader, error);
  const struct mb_set *set =
      name ? mb_catalog_find(reader->config.catalog, "Profile", name, error) : NULL;
  if (!set)
    return -1;
  struct mb_host *host = calloc(1, sizeof *host);
  struct mb_slave *slave = calloc(1, sizeof *slave);
  struct mb_point *points = calloc(set->count, sizeof *points);
  if (!host || !slave || !points) {
    free(host);
    free(slave);
    free(points);
    return error_no_memory(error);
  }
  for (size_t i = 0; i < set->count; i++)
    points[i].data = set->members[i];
  *slave = (struct mb_slave){
      .host = host, .options = options->member, .point_count = set->count, .points = points};
  *host = (struct mb_host){.name = "profile", .endpoint = options->endpoint, .slaves = slave};
  TEXT_COPY(slave->instance, name);
  return add_host(reader, host, error);
}

static int set_up(struct value_reader *reader, struct error *error) {
  const struct read_options *options = reader->options;
  int status = *options->config ? conf_file_load(options->config, &reader->blocks, error)
                                : load_profile_file(reader, error);
  if (status < 0 || !(reader->config.catalog = mb_catalog_new(NULL, error)))
    return -1;
  mb_config_read(&reader->config, &reader->blocks);
  if (options->place)
    return add_profile_host(reader, error);
  if (reader->host_count)
    return 0;
  if (reader->config.mistakes.count)
    return error_set(error, "%s leaves nothing to poll", options->config);
  if (*reader->other_hosts)
    return error_set(error, "--host or --unit matches nothing; the hosts are: %s",
                     reader->other_hosts);
  return error_set(
      error,
      "%s has no <Host> inside <Plugin modbus_poll>; to poll a profile, give a PLACE and --profile",
      options->config);
}

static int poll_hosts(void *context, struct error *error) {
  const struct value_reader *reader = context;
  for (size_t i = 0; i < reader->host_count; i++)
    mb_host_request(reader->hosts[i]);
  struct tally tally = {0};
  for (size_t i = 0; i < reader->host_count; i++) {
    mb_host_wait(reader->hosts[i]);
    if (values_print(reader->hosts[i], &tally, error) < 0)
      return -1;
  }
  if (tally.unread)
    printf("\n%d of %d values are missing.\n", tally.unread, tally.values);
  if (!tally.units_that_answered)
    return EXIT_COULD_NOT_RUN;
  return tally.unread || reader->config.mistakes.count ? EXIT_SOME_UNREAD : EXIT_ALL_READ;
}

int read_values(const struct read_options *options, struct error *error) {
  struct value_reader reader = {.options = options,
                                .config = {.mistakes.log = log_mistake,
                                           .take_host = take_configured_host,
                                           .context = &reader}};
  int status = set_up(&reader, error);
  mb_pool_release(&reader.pool);
  if (status == 0)
    status = read_repeat(options, poll_hosts, &reader, error);
  for (size_t i = 0; i < reader.host_count; i++)
    mb_host_free(reader.hosts[i]);
  free(reader.hosts);
  mb_catalog_free(reader.config.catalog);
  mb_item_clear(&reader.blocks);
  return status;
}
