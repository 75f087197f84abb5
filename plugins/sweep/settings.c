#include "settings.h"

#include "../conf.h"
#include "base/array.h"
#include "base/text.h"
#include "os/account.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const struct option_spec *find_spec(const struct sweep_config *config, const char *key) {
  const struct option_spec *spec;
  for (size_t i = 0; (spec = options_spec(config->plugin->options, i)); i++)
    if (strcasecmp(spec->key, key) == 0)
      break;
  return spec;
}

static int add(struct sweep_config *config, const struct option_spec *spec, const char *value,
               struct error *error) {
  char **texts = array_with_room(config->texts, config->count, sizeof *texts);
  config->texts = texts ? texts : config->texts;
  bool *is_argument = array_with_room(config->is_argument, config->count, sizeof *is_argument);
  config->is_argument = is_argument ? is_argument : config->is_argument;
  char *text;
  if (!texts || !is_argument || asprintf(&text, "--%s=%s", option_flag_name(spec).text, value) < 0)
    return error_no_memory(error);
  is_argument[config->count] = !(spec->flags & OPTION_CONFIG_ONLY);
  texts[config->count++] = text;
  return options_parse(config->options, spec, strchr(text, '=') + 1, error);
}

/* collectd reads an unquoted 0-3 as the numbers 0 and -3. */
static bool ends_range(const oconfig_value_t *value) {
  return value[-1].type == OCONFIG_TYPE_NUMBER && value->type == OCONFIG_TYPE_NUMBER &&
         value->value.number < 0;
}

static int add_joined(struct sweep_config *config, const struct option_spec *spec,
                      const oconfig_item_t *item, struct error *error) {
  char *joined = NULL;
  size_t size;
  FILE *stream = open_memstream(&joined, &size);
  if (!stream)
    return error_no_memory(error);
  struct conf_text scratch;
  for (int i = 0; i < item->values_num; i++)
    fprintf(stream, "%s%s", i && !ends_range(&item->values[i]) ? " " : "",
            conf_value(item, i, &scratch));
  int status = fclose(stream) == 0 ? add(config, spec, joined, error) : error_no_memory(error);
  free(joined);
  return status;
}

static int read_option(struct sweep_config *config, const oconfig_item_t *item,
                       struct error *error) {
  const struct option_spec *spec = find_spec(config, item->key);
  if (!spec || (spec->flags & OPTION_FLAG_ONLY))
    return error_set(error, "unknown option");
  if (item->children_num)
    return error_set(error, "is an option, not a block");
  if (!item->values_num)
    return error_set(error, "needs a value");
  if (spec->parse == option_text && item->values_num > 1)
    return error_set(error, "takes one value, not %d", item->values_num);
  if (spec->parse == option_text && item->values[0].type != OCONFIG_TYPE_STRING)
    return error_set(error, "takes a string in quotes");
  if (!(spec->flags & OPTION_EACH))
    return add_joined(config, spec, item, error);
  struct conf_text scratch;
  for (int i = 0; i < item->values_num; i++)
    if (add(config, spec, conf_value(item, i, &scratch), error) < 0)
      return -1;
  return 0;
}

static int read_options(struct sweep_config *config, const oconfig_item_t *block,
                        struct error *error) {
  for (int i = 0; block && i < block->children_num; i++)
    if (read_option(config, &block->children[i], error) < 0)
      return error_prefix(error, "%s", block->children[i].key);
  const struct sweep_options *options = config->options;
  if (options->state_dir && *options->state_dir != '/')
    return error_set(error, "StateDir: \"%.80s\" is not an absolute path", options->state_dir);
  struct account account;
  if (account_find(options->user, &account, error) < 0)
    return -1;
  return options_finish(config->plugin->options, config->options, error);
}

int sweep_config_read(struct sweep_config *config, const struct sweep_plugin *plugin,
                      const oconfig_item_t *block, struct error *error) {
  *config = (struct sweep_config){.plugin = plugin, .options = options_new(plugin->options, error)};
  if (!config->options || add(config, find_spec(config, "Plugin"), "true", error) < 0)
    return -1;
  struct conf_text scratch;
  const char *name =
      block && block->values_num ? conf_only_value(block, &scratch, error) : "default";
  if (!name || add(config, find_spec(config, "Name"), name, error) < 0)
    return error_prefix(error, "the name of a <%s>", plugin->block);
  if (read_options(config, block, error) < 0)
    return error_prefix(error, "<%s \"%s\">", plugin->block, config->options->name);
  return 0;
}

void sweep_config_clear(struct sweep_config *config) {
  for (size_t i = 0; i < config->count; i++)
    free(config->texts[i]);
  free(config->texts);
  free(config->is_argument);
  free(config->options);
  *config = (struct sweep_config){0};
}
