/* Any reply shows that a unit is there, even a refusal; only a gateway's own exceptions do not. */
#include "address.h"
#include "base/clock.h"
#include "base/grid.h"
#include "base/text.h"
#include "modbus/pace.h"
#include "place.h"
#include "tool.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define UNIT_IDS 256
#define PROGRESS_SECONDS 2.0 /* between lines, if they cannot be overwritten */
#define IDENTITY_HEADER 6    /* up to and with the number of objects */

static const struct usage usage = {
    .synopsis = "Usage: linkprobe modbus scan [OPTION...] PLACE\n"
                "Lists the units that answer on one line or gateway.\n" PLACE_HELP,
    .examples = "  linkprobe modbus scan 10.0.12.5\n"
                "  linkprobe modbus scan /dev/ttyUSB0 --baudrate 19200 --units 1-32\n",
    .max_operands = 1};

enum presence { NOT_ASKED, WANTED, ABSENT, UNCLEAR, PRESENT };

struct scan {
  struct mb_endpoint endpoint;
  struct mb_timing timing;
  struct mb_span span; /* that each unit is asked for */
  struct mb_line *line;
  enum presence units[UNIT_IDS];
  int wanted, asked, found;
  struct error last_absence, last_unclear;
  double progress_seconds;
};

static int parse_units(const char *list, struct scan *scan, struct error *error) {
  int highest = mb_highest_unit(&scan->endpoint);
  for (const char *rest = list;; rest++) {
    struct written_address first = {0};
    rest = address_scan(rest, false, &first);
    struct written_address last = first;
    if (rest && *rest == '-')
      rest = address_scan(rest + 1, false, &last);
    if (!rest || (*rest && *rest != ',') || first.number > last.number || last.number > highest)
      return error_set(error, "--units: \"%s\" is not a list such as 1-32,100 of ids up to %d",
                       list, highest);
    for (long id = first.number; id <= last.number; id++) {
      scan->wanted += scan->units[id] != WANTED;
      scan->units[id] = WANTED;
    }
    if (!*rest)
      return 0;
  }
}

static void show_progress(struct scan *scan) {
  bool last = scan->asked == scan->wanted;
  bool terminal = isatty(STDERR_FILENO);
  if (!terminal && !last && clock_monotonic_seconds() < scan->progress_seconds + PROGRESS_SECONDS)
    return;
  scan->progress_seconds = clock_monotonic_seconds();
  fprintf(stderr, "Asked %d of %d units, found %d%c", scan->asked, scan->wanted, scan->found,
          terminal && !last ? '\r' : '\n');
}

static int find_units(struct scan *scan, struct error *error) {
  scan->progress_seconds = clock_monotonic_seconds();
  for (int id = 0; id < UNIT_IDS; id++) {
    if (scan->units[id] != WANTED)
      continue;
    struct mb_reply reply;
    int status = mb_line_read(scan->line, id, scan->span, &scan->timing, &reply, error);
    if (status == 0 || reply.fault == MB_REFUSED || reply.fault == MB_BUSY) {
      scan->units[id] = PRESENT;
      scan->found++;
    } else if (reply.fault == MB_UNREACHABLE) {
      char place[272];
      return error_prefix(error, "%s", mb_endpoint_describe(&scan->endpoint, place));
    } else if (reply.fault == MB_GARBLED || reply.heard_other_reply) {
      scan->units[id] = UNCLEAR;
      scan->last_unclear = *error;
    } else {
      scan->units[id] = ABSENT;
      scan->last_absence = *error;
    }
    scan->asked++;
    show_progress(scan);
  }
  return 0;
}

static bool ask_identity(struct scan *scan, int id, enum mb_identity_function function,
                         struct mb_reply *reply) {
  struct mb_timing timing = scan->timing;
  struct error error;
  while (mb_line_identify(scan->line, id, function, &timing, reply, &error) < 0) {
    timing.wait_seconds = mb_pace_next_wait(timing.wait_seconds, timing.timeout_seconds);
    if (reply->fault != MB_BUSY || !timing.wait_seconds)
      return false;
  }
  return true;
}

/* Adds the bytes that are printable. Devices pad with zeros, and end an id with a status byte. */
static void append_text(char identity[static 512], const uint8_t *bytes, int count) {
  char text[256] = "";
  for (int i = 0; i < count; i++)
    if (bytes[i] >= ' ' && bytes[i] <= '~')
      TEXT_APPEND(text, "", "%c", bytes[i]);
  if (*text)
    text_append(identity, 512, ", ", "%s", text);
}

static const char *identify(struct scan *scan, int id, char identity[static 512]) {
  struct mb_reply reply;
  *identity = '\0';
  if (ask_identity(scan, id, MB_READ_IDENTITY, &reply)) {
    /* Vendor, product and revision: each an id, a length and text. */
    for (int at = IDENTITY_HEADER; at + 2 <= reply.size; at += 2 + reply.data[at + 1])
      if (at + 2 + reply.data[at + 1] <= reply.size)
        append_text(identity, reply.data + at + 2, reply.data[at + 1]);
  }
  if (!*identity && ask_identity(scan, id, MB_REPORT_SERVER_ID, &reply))
    append_text(identity, reply.data, reply.size);
  return *identity ? identity : "(gives none)";
}

static int print_units(struct scan *scan, struct error *error) {
  struct grid grid;
  if (grid_open(&grid, "rl", "unit|identity", error) < 0)
    return -1;
  char identity[512];
  for (int id = 0; id < UNIT_IDS; id++) {
    if (scan->units[id] == PRESENT) {
      grid_add(&grid, "%d", id);
      grid_add(&grid, "%s", identify(scan, id, identity));
    }
  }
  return grid_print(&grid, error);
}

static void print_advice(const struct scan *scan) {
  char unclear[128] = "";
  for (int id = 0; id < UNIT_IDS; id++)
    if (scan->units[id] == UNCLEAR)
      TEXT_APPEND(unclear, " ", "%d", id);
  if (*unclear)
    printf("Could not tell for units %s: %s.\n"
           "A unit may be slower than --timeout or share its id, or the line settings are wrong.\n",
           unclear, scan->last_unclear.message);
  else if (!scan->found)
    printf("No unit answers: %s.\nCheck %s, or try a longer --timeout.\n",
           scan->last_absence.message,
           scan->endpoint.transport == MB_SERIAL ? "the wiring, --baudrate and --parity"
                                                 : "--framing, and --units 0,255");
  else if (scan->found == scan->wanted && scan->wanted > 100)
    puts("Every id answers. This is likely one device that ignores the id, or a gateway\n"
         "that refuses for absent units in their name.");
}

static int run_scan(struct scan *scan, struct error *error) {
  struct mb_port *port = mb_port_new(&scan->endpoint, error);
  scan->line = port ? mb_line_new(port, &scan->endpoint, NULL, NULL, error) : NULL;
  int status = scan->line ? find_units(scan, error) : -1;
  if (status == 0 && scan->found)
    status = print_units(scan, error);
  free(scan->line);
  mb_port_free(port);
  if (status < 0)
    return -1;
  print_advice(scan);
  return scan->found ? EXIT_ALL_READ : EXIT_SOME_UNREAD;
}

int scan_command(int argc, char **argv, struct error *error) {
  struct scan scan = {.timing.timeout_seconds = 0.25, .span = {MB_HOLDING_REGISTERS, 0, 1}};
  struct mb_endpoint_options line = {0};
  char units[256] = "1-247";
  int table = MB_HOLDING_REGISTERS;
  const struct flag flags[] = {
      {{"units", MB_OPTION_TEXT, units, .max = sizeof units},
       "LIST",
       "the ids to ask (default 1-247)"},
      {{"address", MB_OPTION_INTEGER, &scan.span.address, .max = MB_ADDRESSES - 1},
       "N",
       "the address on the wire to ask for (default 0)"},
      {{"table", MB_OPTION_CHOICE, &table, .choices = table_names},
       "TABLE",
       "holding (the default), input, coils or discrete"},
      PLACE_FLAGS(&line, &scan.timing, "0.25s"),
      {.help = NULL}};
  int first = flags_parse(&usage, flags, argc, argv, error);
  if (first <= 0)
    return first;
  if (!argv[first])
    return error_set(error, "scan needs a PLACE: HOST, HOST:PORT or the path of a serial port");
  scan.span.table = table;
  if (place_resolve(argv[first], &line, &scan.endpoint, error) < 0 ||
      parse_units(units, &scan, error) < 0)
    return -1;
  return run_scan(&scan, error);
}
