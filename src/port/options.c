#include "port/options.h"

#include "base/text.h"
#include "sysfs/status.h"

#include <ctype.h>
#include <string.h>

/* With the follow-up that confirms it 10 s later, a port that goes down is announced in 25 s. */
#define SWEEP_INTERVAL_SECONDS 15
#define TIMEOUT_SECONDS 10

#define SEPARATORS ", \t\r\n"

static int check_name(const char *name, size_t length, const char *punctuation,
                      struct error *error) {
  bool is_name = length < PORT_DEVICE_SIZE && *name != '.';
  for (size_t i = 0; i < length && is_name; i++)
    is_name = isalnum((unsigned char)name[i]) || strchr(punctuation, name[i]);
  if (!is_name)
    return error_set(error, "\"%.*s\" is not a port's name, such as mlx5_0, mlx4_0:2 or eth0",
                     (int)(length < 80 ? length : 80), name);
  return 0;
}

static int add_names(char *list, const char *text, const char *punctuation, struct error *error) {
  text += strspn(text, SEPARATORS);
  if (!*text)
    return error_set(error, "needs a port's name");
  while (*text) {
    size_t length = strcspn(text, SEPARATORS);
    if (check_name(text, length, punctuation, error) < 0)
      return -1;
    if (strlen(list) + length + 2 > PORT_LIST_SIZE)
      return error_set(error, "the names take more than %d characters", PORT_LIST_SIZE);
    text_append(list, PORT_LIST_SIZE, ",", "%.*s", (int)length, text);
    text += length;
    text += strspn(text, SEPARATORS);
  }
  return 0;
}

static int parse_names(const struct option_spec *spec, const char *text, void *field,
                       struct error *error) {
  (void)spec;
  return add_names(field, text, "_-.:", error);
}

static int parse_patterns(const struct option_spec *spec, const char *text, void *field,
                          struct error *error) {
  (void)spec;
  return add_names(field, text, "_-.:*?[]!", error);
}

#define FIELD(name) OPTION_FIELD(struct port_options, choice.name)

static const struct option_spec specs[] = {
    {"Ports", "NAMES", "ports and Ethernet interfaces that must be up", parse_names, FIELD(named),
     .flags = OPTION_EACH},
    {"Ignore", "NAMES", "ports that are never read, such as 'mlx5_[01]'", parse_patterns,
     FIELD(ignored), .flags = OPTION_EACH},
    {"Count", "N", "how many fabric ports must be up", option_integer, FIELD(count), .min = 1,
     .max = PORT_MAX},
    {0},
};

static void set_defaults(struct sweep_options *options) {
  options->sweep_interval_seconds = SWEEP_INTERVAL_SECONDS;
  options->timeout_seconds = TIMEOUT_SECONDS;
}

const struct option_set port_options = {.command = "ports",
                                        .specs = specs,
                                        .size = sizeof(struct port_options),
                                        .set_defaults = set_defaults};
