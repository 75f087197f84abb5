#include "tool.h"

#include "base/terminal.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>

static const char help[] =
    "Usage: linkprobe modbus read|scan|import [OPTION...]\n"
    "Reads, finds and sets up Modbus devices. It never writes to one.\n\n"
    "  read       show registers, find a number in them, or poll a configuration\n"
    "  scan       list the units that answer on one line or gateway\n"
    "  import     turn a vendor's register table, saved as CSV, into a <Profile>\n\n"
    "`linkprobe modbus COMMAND --help` gives the options.\n"
    "Exit status: 0 all was read, 1 something was not, 2 could not run.\n\n"
    "Examples:\n"
    "  linkprobe modbus scan 10.0.12.5\n"
    "  linkprobe modbus read 10.0.12.5 --unit 12 30101 --find 31.4\n"
    "  linkprobe modbus import cdu.csv > cdu.conf\n";

static int run(int argc, char **argv, struct error *error) {
  if (argc < 2) {
    fputs(help, stderr);
    return EXIT_COULD_NOT_RUN;
  }
  if (strcmp(argv[1], "read") == 0)
    return read_command(argc - 1, argv + 1, error);
  if (strcmp(argv[1], "scan") == 0)
    return scan_command(argc - 1, argv + 1, error);
  if (strcmp(argv[1], "import") == 0)
    return import_command(argc - 1, argv + 1, error);
  if (strcmp(argv[1], "--help") != 0 && strcmp(argv[1], "-h") != 0)
    return error_set(error, "modbus has read, scan and import, but no \"%.80s\"", argv[1]);
  fputs(help, stdout);
  return 0;
}

int main(int argc, char **argv) {
  /* Text is UTF-8 and numbers have a point, as in collectd.conf, whatever the user's locale. */
  setlocale(LC_CTYPE, "C.UTF-8");
  struct error error;
  return terminal_finish(run(argc, argv, &error), EXIT_COULD_NOT_RUN, &error);
}
