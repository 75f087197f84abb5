#include "read.h"

#include "address.h"
#include "registers.h"

#include <stdlib.h>
#include <sys/param.h>

#define DEFAULT_COUNT MB_MAX_WORDS
#define DEFAULT_FIND_COUNT 100
/* Meters of floats refuse an odd number of registers. */
#define MAX_EVEN_REGISTERS (MB_MAX_REGISTERS - 1)

struct range_reader {
  const struct read_options *options;
  struct sought sought;
  int count; /* a search with no table named has two */
  struct registers ranges[2];
  struct mb_member *members[2];
};

/* 30101 can also be an address on the wire, so the choice is announced. */
static enum numbering choose_numbering(const struct read_options *options,
                                       struct written_address first) {
  struct mb_span span = {.count = 1};
  char text[48];
  if (options->numbering)
    return options->numbering;
  if (!address_is_manual(first, &span) || (options->table && options->table != (int)span.table))
    return NUMBERING_WIRE;
  if (first.number < MB_ADDRESSES)
    printf("%05ld is taken as a manual's number for %s.\n"
           "If it is the address on the wire, add --numbering wire.\n\n",
           first.number, mb_span_describe(span, text));
  return NUMBERING_MANUAL;
}

static int parse_range(const struct read_options *options, struct mb_span *span,
                       struct error *error) {
  struct written_address first, last;
  const char *rest = address_scan(options->range, false, &first);
  bool has_last = rest && *rest == '-';
  if (has_last)
    rest = address_scan(rest + 1, false, &last);
  if (!rest || *rest)
    return error_set(error, "\"%.64s\" is not an address such as 100, 0x64, 30101 or 100-119",
                     options->range);
  if (has_last && options->count)
    return error_set(error, "give a last address or --count, not both");

  enum numbering numbering = choose_numbering(options, first);
  span->table = options->table;
  if (address_resolve(first, numbering, span, error) < 0)
    return -1;
  int count = *options->find ? DEFAULT_FIND_COUNT : DEFAULT_COUNT;
  span->count = MIN(options->count ? options->count : count, MB_ADDRESSES - span->address);
  if (!has_last)
    return 0;
  struct mb_span end = *span;
  if (address_resolve(last, numbering, &end, error) < 0)
    return -1;
  span->count = end.address - span->address + 1;
  return span->count > 0 ? 0 : error_set(error, "%s runs backwards", options->range);
}

static int plan_ranges(struct range_reader *reader, struct error *error) {
  const struct read_options *options = reader->options;
  if (*options->find && sought_parse(options->find, &reader->sought, error) < 0)
    return error_prefix(error, "--find");
  struct mb_span span = {0};
  if (parse_range(options, &span, error) < 0)
    return -1;
  if (*options->find && mb_holds_bits(span.table))
    return error_set(error, "--find searches registers, and these are bits");
  bool both = *options->find && !span.table;
  if (!span.table)
    span.table = MB_HOLDING_REGISTERS;
  reader->ranges[reader->count++].span = span;
  if (both) {
    span.table = MB_INPUT_REGISTERS;
    reader->ranges[reader->count++].span = span;
  }
  return 0;
}

static void keep_report(void *context, const struct mb_report *report) {
  struct registers *registers = context;
  registers->status = report->status;
  if (report->unit)
    registers->unit = report->unit;
}

/* Each address is a value of its own, so that one which is refused costs no other. Zeros are shown
 * as the device gives them: most are halves of a value, and many devices refuse a half alone. */
static struct mb_member *join(struct mb_bus *bus, struct mb_member_options options,
                              struct registers *registers, struct error *error) {
  struct mb_span span = registers->span;
  struct mb_value *values = calloc(span.count, sizeof *values);
  if (!values) {
    (void)error_no_memory(error);
    return NULL;
  }
  for (int i = 0; i < span.count; i++)
    values[i] = (struct mb_value){.span = {span.table, span.address + i, 1}, .format.bits = 16};
  options.trust_zeros = true;
  options.limits.max_registers = MIN(options.limits.max_registers, MAX_EVEN_REGISTERS);
  struct mb_member *member =
      mb_bus_join(bus, &options, values, span.count, keep_report, registers, error);
  free(values);
  return member;
}

/* Returns whether every address was read. */
static bool print_heading(const struct read_options *options, const struct registers *registers) {
  char place[272], text[48];
  const char *failure = registers->status.failure.message;
  mb_endpoint_describe(&options->endpoint, place);
  if (!registers->status.up && *failure) {
    fflush(stdout);
    fprintf(stderr, "linkprobe: %s unit %d: %s\n", place, options->member.id, failure);
    return false;
  }
  const char *problem = NULL;
  int unread = 0;
  for (int i = 0; i < registers->span.count; i++) {
    const struct mb_reading *reading = registers_reading(registers, registers->span.address + i);
    if (!reading->valid && !unread++)
      problem = read_problem(reading, &registers->status);
  }
  printf("%s unit %d, %s", place, options->member.id, mb_span_describe(registers->span, text));
  if (unread)
    printf(": %d not read: %s", unread, problem);
  putchar('\n');
  return !unread;
}

static int poll_ranges(void *context, struct error *error) {
  struct range_reader *reader = context;
  const struct read_options *options = reader->options;
  bool any_read = false, all_read = true, answered = false;
  for (int i = 0; i < reader->count; i++) {
    mb_member_request(reader->members[i]);
    mb_member_wait(reader->members[i]);
    const struct mb_status *status = &reader->ranges[i].status;
    all_read &= print_heading(options, &reader->ranges[i]);
    any_read |= status->up;
    answered |= !*status->failure.message;
  }
  if (!any_read)
    return answered ? EXIT_SOME_UNREAD : EXIT_COULD_NOT_RUN;
  putchar('\n');
  if (!*options->find) {
    if (registers_print(&reader->ranges[0], error) < 0)
      return -1;
    return all_read ? EXIT_ALL_READ : EXIT_SOME_UNREAD;
  }
  int found = registers_find(reader->ranges, reader->count, &reader->sought, error);
  if (found < 0)
    return -1;
  return found ? EXIT_ALL_READ : EXIT_SOME_UNREAD;
}

int read_range(const struct read_options *options, struct error *error) {
  struct range_reader reader = {.options = options};
  if (plan_ranges(&reader, error) < 0)
    return -1;
  struct mb_bus *bus = mb_bus_new(&options->endpoint, error);
  if (!bus)
    return -1;
  int joined = 0;
  while (joined < reader.count &&
         (reader.members[joined] = join(bus, options->member, &reader.ranges[joined], error)))
    joined++;
  int status = joined == reader.count ? read_repeat(options, poll_ranges, &reader, error) : -1;
  while (joined)
    mb_member_leave(reader.members[--joined]);
  mb_bus_release(bus);
  return status;
}
