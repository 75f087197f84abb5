/* linkprobe status --prometheus. */
#include "report/known.h"

#include <string.h>

static void print_family(const char *name, const char *help) {
  printf("# HELP %s %s\n# TYPE %s gauge\n", name, help, name);
}

/* Names are printable ASCII, so there is no newline to escape. */
static void print_label(const char *name, const char *value) {
  printf(",%s=\"", name);
  for (; *value; value++) {
    if (*value == '"' || *value == '\\')
      putchar('\\');
    putchar(*value);
  }
  putchar('"');
}

/* A block may have state under several settings, and node_exporter refuses a repeated series. */
static void begin_series(const char *name, const struct known_block *block) {
  printf("%s{probe=\"%s\"", name, block->file.probe->options->command);
  print_label("block", block->file.block);
  if (*block->file.digest)
    print_label("settings", block->file.digest);
}

static void print_faults(const struct known *known, bool warnings, const char *name,
                         const char *help) {
  print_family(name, help);
  for (struct known_finding at = {.warnings = warnings}; known_next_finding(known, &at);) {
    begin_series(name, at.block);
    print_label("part", at.fault->blame);
    print_label("state", link_state_names[at.fault->state]);
    printf("} %.0f\n", at.fault->since_wall_seconds);
  }
}

static void print_coverage(const struct known *known) {
  static const char name[] = "linkprobe_measured_timestamp_seconds";
  print_family(name, "When every device's links of this kind had last been measured; 0 for never.");
  for (size_t i = 0; i < known->block_count; i++) {
    const struct known_block *block = &known->blocks[i];
    for (int j = 0; j < block->medium_count && known_block_counts(block); j++) {
      begin_series(name, block);
      print_label("medium", block->media[j].medium);
      printf("} %.0f\n", block->media[j].oldest_wall_seconds);
    }
  }
}

static void print_value(const char *name, const char *help, size_t value) {
  print_family(name, help);
  printf("%s %zu\n", name, value);
}

void known_print_prometheus(const struct known *known) {
  size_t pauses = 0;
  struct pause pause;
  while (state_folder_next_pause(known->folder, !pauses, &pause))
    pauses++;
  print_value("linkprobe_verdict", "0 proven healthy, 1 a fault, 3 could not tell.",
              outcome_status(&known->outcome));
  print_value("linkprobe_faults", "Parts at fault.", known->outcome.faults);
  print_value("linkprobe_warnings", "Parts that are odd, but not proven at fault.",
              known->outcome.warnings);
  print_value("linkprobe_pauses", "Pauses in force.", pauses);
  print_faults(known, false, "linkprobe_fault_start_timestamp_seconds", "When a fault began.");
  print_faults(known, true, "linkprobe_warning_start_timestamp_seconds", "When a warning began.");
  print_coverage(known);
}
