/* linkprobe status PART: the reasoning, the readings behind it, and the part's history. */
#include "status_tables.h"

#include "base/grid.h"
#include "base/text.h"
#include "cli/table.h"
#include "report/matrix.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define MAX_READINGS 12
#define MEDIA_IN_A_ROW 3
#define LINK_COLUMNS 27

static void add_reading(struct grid *grid, const struct known *known, const struct link *link) {
  const struct history *history = &link->history;
  bool is_low = verdict_is_bad(&history->verdict);
  enum mark mark = proof_link_is_unproven(link) ? MARK_DOUBT : MARK_NONE;
  if (is_low)
    mark = MARK_LOW;
  struct quantity value = table_quantity(link, history->value);
  char share[16] = "-";
  if (is_low && history->verdict.state != LINK_DEGRADED)
    TEXT_COPY(value.text, link_state_names[history->verdict.state]);
  else if (link_ratio(link))
    snprintf(share, sizeof share, "%.0f%%", fmin(100 * link_ratio(link), 999));
  struct words age = {"never"};
  if (history->measured_wall_seconds)
    age = words_duration(known->now_wall_seconds - history->measured_wall_seconds);

  grid->tone = table_tone_of_mark(mark);
  grid_add(grid, "%s to %s %s", link->src, link->dst, link->test);
  grid_add(grid, "%s", value.text);
  grid_add(grid, "%s%-1s", share, mark_signs[mark]);
  grid_add(grid, "%s", table_quantity(link, history->expected).text);
  grid_add(grid, "%s", history->accepted ? "accepted" : history->expected_from);
  grid_add(grid, "%s", age.text);
}

static int print_readings(const struct known *known, const struct part_facts *facts,
                          struct error *error) {
  if (!facts->link_count)
    return 0;
  putchar('\n');
  terminal_say(TONE_HEADING, "Readings of %s, the worst first (! low; ? low, but not proven)",
               facts->block->title.text);
  struct grid grid;
  if (grid_open(&grid, "lrrrlr", "link and test|measured|share |expected|from|age", error) < 0)
    return -1;
  grid.indent = 2;
  grid.gap = 1;
  grid.longest_label = LINK_COLUMNS;
  for (size_t i = 0; i < facts->link_count && i < MAX_READINGS; i++)
    add_reading(&grid, known, facts->links[i]);
  if (grid_print(&grid, error) < 0)
    return -1;
  if (facts->link_count > MAX_READINGS)
    printf("  and %zu more, which --json lists\n", facts->link_count - MAX_READINGS);
  return 0;
}

static const struct day *find_day(const struct series *series, int number) {
  for (int i = series->day_count - 1; i >= 0; i--)
    if (series->days[i].number == number)
      return &series->days[i];
  return NULL;
}

static struct words day_cell(const struct day *day) {
  struct words cell = {"-"};
  if (!day)
    return cell;
  struct quantity rate = link_quantity(&(struct link){0}, day->bytes_per_second);
  snprintf(cell.text, sizeof cell.text, "%s %3d%% %3d%%",
           day->bytes_per_second ? rate.text : "down", day->level_percent, day->lowest_percent);
  return cell;
}

/* A row for each day on which one of these series was measured. */
static int print_days_of(const struct known *known, const struct series *series, size_t count,
                         struct error *error) {
  char alignment[MEDIA_IN_A_ROW + 2] = "l";
  memset(alignment + 1, 'r', count);

  struct grid grid;
  if (grid_open(&grid, alignment, "day (UTC)", error) < 0)
    return -1;
  grid.indent = 2;
  grid.gap = 1;
  for (size_t i = 0; i < count; i++)
    grid_add(&grid, "%.11s mean  min", series[i].medium);
  int today = (int)(known->now_wall_seconds / DAY_SECONDS);
  for (int number = today - HISTORY_DAYS + 1; number <= today; number++) {
    bool is_measured = false;
    for (size_t i = 0; i < count; i++)
      is_measured |= find_day(&series[i], number) != NULL;
    if (!is_measured)
      continue;
    grid_add(&grid, "%s", words_day(number * DAY_SECONDS).text);
    for (size_t i = 0; i < count; i++)
      grid_add(&grid, "%s", day_cell(find_day(&series[i], number)).text);
  }
  return grid_print(&grid, error);
}

static int print_days(const struct known *known, const struct history_log *log,
                      struct error *error) {
  for (size_t first = 0; first < log->series_count; first += MEDIA_IN_A_ROW) {
    putchar('\n');
    terminal_say(TONE_HEADING, "Each day's rate, and its level as a share of what was expected");
    size_t count = MIN(log->series_count - first, MEDIA_IN_A_ROW);
    if (print_days_of(known, &log->series[first], count, error) < 0)
      return -1;
  }
  return 0;
}

static void print_episodes(const struct history_log *log) {
  if (!log->episode_count)
    return;
  putchar('\n');
  terminal_say(TONE_HEADING, "Past faults and warnings");
  for (size_t i = 0; i < log->episode_count; i++) {
    const struct episode *episode = &log->episodes[i];
    terminal_say(TONE_PLAIN, "  %s to %s (%s), %s", words_time(episode->since_wall_seconds).text,
                 words_time(episode->until_wall_seconds).text,
                 words_duration(episode->until_wall_seconds - episode->since_wall_seconds).text,
                 episode->ending);
    terminal_say(TONE_PLAIN, "    %s %s", episode->is_warning ? "warning" : "fault",
                 episode->message);
  }
}

static int print_facts(const struct known *known, const char *name, const struct part_facts *facts,
                       struct error *error) {
  const struct sweep *sweep = &facts->block->sweep;
  table_print_device(known_part_device(facts->block, name));
  for (size_t i = 0; i < sweep->fault_count; i++)
    if (part_concerns(sweep->faults[i].blame, name))
      table_print_stored_fault(&sweep->faults[i], known->now_wall_seconds);
  if (json_array_size(facts->reasons)) {
    putchar('\n');
    terminal_say(TONE_HEADING, "Reasoning");
  }
  for (size_t i = 0; i < json_array_size(facts->reasons); i++)
    terminal_say(TONE_PLAIN, "  %s", json_string_value(json_array_get(facts->reasons, i)));
  if (print_readings(known, facts, error) < 0 || print_days(known, &facts->log, error) < 0)
    return -1;
  print_episodes(&facts->log);
  putchar('\n');
  return 0;
}

int status_print_part(const struct known *known, const struct known_part *part,
                      struct error *error) {
  char subject[sizeof part->name + sizeof known->host.text + 4];
  snprintf(subject, sizeof subject, "%s on %s", part->name, known->host.text);
  terminal_say(TONE_HEADING, "%s at %s", subject, words_time(known->now_wall_seconds).text);
  for (size_t i = 0; i < part->fact_count; i++)
    if (print_facts(known, part->name, &part->facts[i], error) < 0)
      return -1;
  table_print_doubts(part->doubts);
  table_print_verdict(subject, &part->outcome);
  return 0;
}
