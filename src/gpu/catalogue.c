#include "catalogue.h"

#include "base/array.h"
#include "base/parse.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_MODELS 1000
#define LINE_SIZE 1024
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

extern const char gpu_built_in_models[];
__asm__(".pushsection .rodata\ngpu_built_in_models:\n.incbin \"" GPU_MODELS_SOURCE "\"\n"
        ".byte 0\n.popsection");

static char *trimmed(char *text) {
  while (isspace((unsigned char)*text))
    text++;
  char *end = strchr(text, '\0');
  while (end > text && isspace((unsigned char)end[-1]))
    end--;
  *end = '\0';
  if (end - text >= 2 && *text == '"' && end[-1] == '"') {
    end[-1] = '\0';
    text++;
  }
  return text;
}

static int parse_count(const char *text, int most, int *count, struct error *error) {
  int64_t value;
  if (parse_integer(text, 0, most, &value, error) < 0)
    return -1;
  *count = (int)value;
  return 0;
}

static int parse_rate(char *text, double *bytes_per_second, struct error *error) {
  char *unit = strstr(text, "GB/s");
  if (unit && !unit[strlen("GB/s")])
    *unit = '\0';
  if (parse_number(text, 0.1, 10000, bytes_per_second, error) < 0)
    return -1;
  *bytes_per_second *= 1e9;
  return 0;
}

static int parse_pcie(char *text, struct gpu_pcie *pcie, struct error *error) {
  char *cross = strpbrk(text, "xX");
  if (!cross)
    return error_set(error, "\"%s\" is not a generation and a width, such as 5 x16", text);
  *cross = '\0';
  if (parse_count(text, 6, &pcie->generation, error) < 0)
    return -1;
  return parse_count(cross + 1, 32, &pcie->width, error);
}

static int parse_wiring(const char *text, enum gpu_wiring *wiring, struct error *error) {
  static const char *const names[] = {
      [WIRING_OPTIONAL] = "optional", [WIRING_BOARD] = "board", [WIRING_MESH] = "mesh", NULL};
  int choice = parse_choice(text, names, error);
  if (choice < 0)
    return -1;
  *wiring = choice;
  return 0;
}

static int parse_value(struct gpu_model *model, const char *key, char *value, struct error *error) {
  if (strcasecmp(key, "wiring") == 0)
    return parse_wiring(value, &model->wiring, error);
  if (strcasecmp(key, "nvlinks") == 0)
    return parse_count(value, GPU_MAX_NVLINKS, &model->nvlinks, error);
  if (strcasecmp(key, "mesh_gpus") == 0)
    return parse_count(value, GPU_MAX, &model->mesh_gpus, error);
  if (strcasecmp(key, "nvlink_rate") == 0)
    return parse_rate(value, &model->nvlink_bytes_per_second, error);
  if (strcasecmp(key, "pcie") == 0)
    return parse_pcie(value, &model->pcie, error);
  if (strcasecmp(key, "c2c_links") == 0)
    return parse_count(value, GPU_MAX_NVLINKS, &model->c2c_links, error);
  if (strcasecmp(key, "to_gpu") == 0)
    return parse_rate(value, &model->to_gpu_bytes_per_second, error);
  if (strcasecmp(key, "to_host") == 0)
    return parse_rate(value, &model->to_host_bytes_per_second, error);
  if (strcasecmp(key, "names") != 0)
    return error_set(error, "unknown key; the keys are names, wiring, nvlinks, mesh_gpus, "
                            "nvlink_rate, pcie, c2c_links, to_gpu and to_host");
  if (!*value || strlen(value) >= sizeof model->names)
    return error_set(error, "must have 1 to %zu characters", sizeof model->names - 1);
  TEXT_COPY(model->names, value);
  return 0;
}

static int add_model(struct gpu_catalogue *catalogue, char *heading, bool is_from_site,
                     struct error *error) {
  char *end = strchr(heading, ']');
  if (!end || end[1])
    return error_set(error, "a heading must end with ]");
  *end = '\0';
  struct gpu_model model = {.is_from_site = is_from_site};
  const char *title = trimmed(heading + 1);
  if (!*title || strlen(title) >= sizeof model.title)
    return error_set(error, "a heading must have 1 to %zu characters", sizeof model.title - 1);
  if (catalogue->count == MAX_MODELS)
    return error_set(error, "the limit is %d models", MAX_MODELS);
  TEXT_COPY(model.title, title);
  TEXT_COPY(model.names, title);
  text_make_printable(model.title);
  struct gpu_model *models = array_with_room(catalogue->models, catalogue->count, sizeof model);
  if (!models)
    return error_no_memory(error);
  catalogue->models = models;
  models[catalogue->count++] = model;
  return 0;
}

static int parse_line(struct gpu_catalogue *catalogue, char *line, bool is_from_site,
                      struct error *error) {
  if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
    line += strlen(BYTE_ORDER_MARK);
  const char *from_cr = strchrnul(line, '\r');
  if (from_cr[strspn(from_cr, "\r\n")])
    return error_set(error, "lines must end with LF or CRLF, and this one has a bare CR");
  *strchrnul(line, '#') = '\0';
  line = trimmed(line);
  if (!*line)
    return 0;
  if (*line == '[')
    return add_model(catalogue, line, is_from_site, error);
  char *equals = strchr(line, '=');
  if (!equals)
    return error_set(error, "\"%.60s\" is neither [MODEL] nor KEY = VALUE", line);
  *equals = '\0';
  const char *key = trimmed(line);
  if (!catalogue->count || catalogue->models[catalogue->count - 1].is_from_site != is_from_site)
    return error_set(error, "%.60s comes before the first [MODEL]", key);
  if (parse_value(&catalogue->models[catalogue->count - 1], key, trimmed(equals + 1), error) < 0)
    return error_prefix(error, "%.60s", key);
  return 0;
}

/* Closes `file`. */
static int read_file(struct gpu_catalogue *catalogue, FILE *file, const char *path,
                     bool is_from_site, struct error *error) {
  if (!file)
    return error_from_errno(error, "cannot read the catalogue %s", path);
  char line[LINE_SIZE];
  int status = 0, number = 0;
  while (status == 0 && fgets(line, sizeof line, file)) {
    number++;
    if (!strchr(line, '\n') && !feof(file))
      status = error_set(error, "it is not text, or longer than %d bytes", LINE_SIZE - 2);
    else
      status = parse_line(catalogue, line, is_from_site, error);
  }
  if (status < 0)
    error_format_prefix(error, "%s, line %d", path, number);
  else if (ferror(file))
    status = error_from_errno(error, "cannot read the catalogue %s", path);
  fclose(file);
  return status;
}

int gpu_catalogue_load(struct gpu_catalogue *catalogue, const char *site_path,
                       struct error *error) {
  *catalogue = (struct gpu_catalogue){0};
  FILE *built_in = fmemopen((char *)gpu_built_in_models, strlen(gpu_built_in_models), "r");
  if (read_file(catalogue, built_in, "models.conf", false, error) < 0)
    return -1;
  const char *path = site_path ? site_path : GPU_SITE_MODELS;
  FILE *site = fopen(path, "re");
  if (!site && !site_path && errno == ENOENT)
    return 0;
  return read_file(catalogue, site, path, true, error);
}

static size_t word_length(const char *text) {
  size_t length = 0;
  while (isalnum((unsigned char)text[length]))
    length++;
  return length;
}

static bool has_word(const char *text, const char *word, size_t length) {
  while (*text) {
    size_t found = word_length(text);
    if (found == length && strncasecmp(text, word, length) == 0)
      return true;
    text += found ? found : 1;
  }
  return false;
}

/* How many words the name up to the next comma has, or 0 if `text` lacks one of them. */
static int count_matching_words(const char *name, const char *text) {
  int words = 0;
  while (*name && *name != ',') {
    size_t length = word_length(name);
    if (length && !has_word(text, name, length))
      return 0;
    words += length > 0;
    name += length ? length : 1;
  }
  return words;
}

const struct gpu_model *gpu_catalogue_find(const struct gpu_catalogue *catalogue,
                                           const char *name) {
  static const struct gpu_model unknown;
  const struct gpu_model *best = &unknown;
  int most_words = 0;
  for (size_t i = 0; i < catalogue->count; i++) {
    const struct gpu_model *model = &catalogue->models[i];
    for (const char *each = model->names; each; each = strchr(each, ',')) {
      each += *each == ',';
      int words = count_matching_words(each, name);
      bool overrides = words && model->is_from_site && !best->is_from_site;
      if (overrides || words > most_words) {
        best = model;
        most_words = words;
      }
    }
  }
  return best;
}
