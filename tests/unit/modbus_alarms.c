/* Units and their line, byte by byte and in simulated time, against devices whose alarms clear when
 * they are read. This file stands in for the port and the clock. The frames follow the Modbus
 * specifications: application protocol 1.1b3, serial line 1.02 and TCP 1.0b. */
#include "modbus/unit.h"
#include "unit.h"

#include <math.h>

#define ROUNDS 1500
#define DEVICES 2
#define REGISTERS 64
#define MOST_VALUES 24
#define MOST_FRAMES 256
#define TIMEOUT_SECONDS 1.0
#define FAULTY_POLLS 40
#define SOUND_POLLS 30

enum use { UNUSED, MEASUREMENT, ALARMS };

struct device {
  int id;
  enum use uses[REGISTERS];
  uint16_t registers[REGISTERS];
  uint16_t delivered[REGISTERS]; /* alarms that have reached the master, and are not published */
  uint16_t repeated[REGISTERS];  /* those that arrived twice meanwhile, and may show twice */
  uint16_t raised[REGISTERS];    /* alarms that are on their way to being published */
  int blanked;                   /* a register that merged replies give as zero, or -1 */
  bool ignores_other_functions;
  double dead_until_seconds, busy_until_seconds;
  size_t value_count;
  struct mb_value values[MOST_VALUES];
  struct mb_unit *unit;
};

struct frame {
  double due_seconds;
  struct device *device;
  uint16_t alarms[REGISTERS];
  int size;
  uint8_t bytes[16 + 2 * REGISTERS];
};

static struct world {
  unsigned seed;
  double now_seconds;
  bool rtu, is_open;
  unsigned lost_percent, late_percent, alarm_percent;
  struct device devices[DEVICES];
  struct mb_line *line;
  int frame_count;
  struct frame frames[MOST_FRAMES];
} world;

static long alarms_published, late_frames;

static unsigned below(unsigned bound) {
  return random_below(&world.seed, bound);
}

static bool happens(unsigned percent) {
  return below(100) < percent;
}

/* ---- The devices ---- */

/* A word that is read whole has one alarm at a time, which is all that one number can promise. */
static void raise_alarm(struct device *device) {
  const struct mb_value *value = &device->values[below(device->value_count)];
  int first = value->span.address;
  int last = first + value->span.count - 1;
  if (device->uses[first] != ALARMS)
    return;
  if (!value->is_flag && (device->raised[first] || device->raised[last]))
    return;
  int bit = value->is_flag ? value->format.first_bit : (int)below(value->format.bits);
  device->registers[last - bit / 16] |= 1U << bit % 16;
  device->raised[last - bit / 16] |= 1U << bit % 16;
}

static void append(struct frame *frame, unsigned byte) {
  frame->bytes[frame->size++] = byte;
}

static void append_registers(struct frame *frame, int address, int count) {
  struct device *device = frame->device;
  append(frame, 2 * count);
  for (int at = address; at < address + count; at++) {
    assert_true(at < REGISTERS && device->uses[at] != UNUSED);
    bool blank = at == device->blanked && count > 2;
    uint16_t word = blank ? 0 : device->registers[at];
    append(frame, word >> 8);
    append(frame, word & 0xff);
    if (device->uses[at] == ALARMS) {
      frame->alarms[at] = word;
      device->registers[at] &= ~word;
    }
  }
}

static void append_checksum(struct frame *frame) {
  unsigned crc = 0xffff;
  for (int i = 0; i < frame->size; i++) {
    crc ^= frame->bytes[i];
    for (int bit = 0; bit < 8; bit++)
      crc = crc >> 1 ^ (crc & 1 ? 0xa001 : 0);
  }
  append(frame, crc & 0xff);
  append(frame, crc >> 8);
}

static void make_reply(struct frame *frame, const uint8_t *request, const uint8_t *body) {
  for (const uint8_t *header = request; header < body; header++)
    append(frame, *header);
  append(frame, body[0]);
  if (body[1] == MB_HOLDING_REGISTERS) {
    append(frame, body[1]);
    append_registers(frame, body[2] << 8 | body[3], body[4] << 8 | body[5]);
  } else {
    assert_true(body[1] == MB_REPORT_SERVER_ID || body[1] == MB_READ_IDENTITY);
    append(frame, body[1] | 0x80);
    append(frame, 1);
  }
  if (world.rtu)
    append_checksum(frame);
  else
    frame->bytes[5] = frame->size - 6;
}

/* A device answers in order, and no later than docs/limits.md allows. */
static double reply_seconds(struct device *device) {
  double longest_timeouts = device->ignores_other_functions ? 1.9 : 9;
  double delay_seconds = 0.01;
  if (world.now_seconds >= device->busy_until_seconds && happens(world.late_percent))
    delay_seconds = TIMEOUT_SECONDS * longest_timeouts * below(1000) / 1000;
  late_frames += delay_seconds > TIMEOUT_SECONDS;
  device->busy_until_seconds = fmax(device->busy_until_seconds, world.now_seconds) + delay_seconds;
  return device->busy_until_seconds;
}

static void queue(const struct frame *frame) {
  assert_true(world.frame_count < MOST_FRAMES);
  int at = world.frame_count++;
  for (; at > 0 && world.frames[at - 1].due_seconds > frame->due_seconds; at--)
    world.frames[at] = world.frames[at - 1];
  world.frames[at] = *frame;
}

/* Nobody can publish what never arrives. */
static void lose(const struct frame *frame) {
  struct device *device = frame->device;
  for (int at = 0; at < REGISTERS; at++)
    device->registers[at] |= frame->alarms[at];
}

/* ---- The port and the clock ---- */

double __wrap_clock_monotonic_seconds(void);  /* NOLINT: the linker asks for this name */
double __wrap_clock_monotonic_seconds(void) { /* NOLINT */
  return world.now_seconds;
}

int mb_port_open(struct mb_port *port, double timeout_seconds, struct error *error) {
  (void)port, (void)timeout_seconds, (void)error;
  world.is_open = true;
  return 0;
}

void mb_port_close(struct mb_port *port) {
  (void)port;
  world.is_open = false;
  while (world.frame_count)
    lose(&world.frames[--world.frame_count]);
}

bool mb_port_is_open(const struct mb_port *port) {
  (void)port;
  return world.is_open;
}

int mb_port_send(struct mb_port *port, const uint8_t *bytes, int count, struct error *error) {
  (void)port, (void)count, (void)error;
  const uint8_t *body = world.rtu ? bytes : bytes + 6;
  struct device *device = &world.devices[body[0] - 1];
  if (happens(world.alarm_percent))
    raise_alarm(device);
  if (world.now_seconds < device->dead_until_seconds || happens(world.lost_percent) ||
      (device->ignores_other_functions && body[1] != MB_HOLDING_REGISTERS))
    return 0;
  struct frame frame = {.device = device, .due_seconds = reply_seconds(device)};
  make_reply(&frame, bytes, body);
  if (happens(world.lost_percent))
    lose(&frame);
  else
    queue(&frame);
  return 0;
}

int mb_port_read(struct mb_port *port, uint8_t *bytes, size_t size, double deadline_seconds,
                 struct error *error) {
  (void)port, (void)error;
  deadline_seconds = fmax(deadline_seconds, world.now_seconds);
  if (!world.frame_count || world.frames[0].due_seconds > deadline_seconds) {
    world.now_seconds = deadline_seconds;
    return 0;
  }
  struct frame frame = world.frames[0];
  memmove(world.frames, world.frames + 1, --world.frame_count * sizeof frame);
  world.now_seconds = fmax(world.now_seconds, frame.due_seconds);
  for (int at = 0; at < REGISTERS; at++) {
    frame.device->repeated[at] |= frame.device->delivered[at] & frame.alarms[at];
    frame.device->delivered[at] |= frame.alarms[at];
  }
  assert_true((size_t)frame.size <= size);
  memcpy(bytes, frame.bytes, frame.size);
  return frame.size;
}

/* ---- The master ---- */

static int read_span(void *context, struct mb_span span, double wait_seconds,
                     struct mb_reply *reply, struct error *error) {
  const struct device *device = context;
  struct mb_timing timing = {.timeout_seconds = TIMEOUT_SECONDS, .wait_seconds = wait_seconds};
  return mb_line_read(world.line, device->id, span, &timing, reply, error);
}

static void hear_late(void *context, int id, struct mb_span span, const uint8_t data[]) {
  (void)context;
  mb_unit_hear_late(world.devices[id - 1].unit, span, data);
}

/* Adds a measurement, a word of alarms, or two flags in a word. Returns its registers. */
static int add_values(struct device *device, int address) {
  int count = 1 + (int)below(2);
  enum use use = below(3) ? ALARMS : MEASUREMENT;
  struct mb_value value = {.span = {MB_HOLDING_REGISTERS, address, count}};
  value.format.bits = 16 * count;
  for (int at = address; at < address + count; at++) {
    device->uses[at] = use;
    if (use == MEASUREMENT)
      device->registers[at] = 0x1100 * device->id + at;
  }
  if (use == ALARMS && below(2)) {
    value.is_flag = true;
    value.format.field_bits = 1;
    value.format.first_bit = (int)below(8);
    device->values[device->value_count++] = value;
    value.format.first_bit = value.format.bits - 1 - (int)below(8);
  }
  device->values[device->value_count++] = value;
  /* The manual says which registers are checked for a false zero: here, the last of each value. */
  if (happens(15))
    device->blanked = address + count - 1;
  return count;
}

static void set_up_device(struct device *device, int id) {
  struct error error;
  *device = (struct device){.id = id, .blanked = -1, .ignores_other_functions = happens(25)};
  int address = (int)below(3);
  for (unsigned left = 1 + below(8); left; left--)
    address += add_values(device, address) + happens(40);
  const struct mb_unit_options options = {.limits.max_registers = happens(20) ? 1 : 125,
                                          .retries = (int)below(2),
                                          .timeout_seconds = TIMEOUT_SECONDS,
                                          .read = read_span,
                                          .context = device};
  device->unit = mb_unit_new(device->values, device->value_count, &options, &error);
  assert_non_null(device->unit);
}

static void set_up(unsigned seed, enum mb_transport transport) {
  struct error error;
  world = (struct world){.seed = seed, .now_seconds = 1000, .rtu = transport != MB_TCP};
  world.lost_percent = 4 * below(4);
  world.late_percent = 5 * below(4);
  world.alarm_percent = 30;
  const struct mb_endpoint endpoint = {.transport = transport, .baud = 19200};
  world.line = mb_line_new(NULL, &endpoint, hear_late, NULL, &error);
  for (int i = 0; i < DEVICES; i++)
    set_up_device(&world.devices[i], i + 1);
}

/* The bits of a value's register `index` that are its own. */
static uint16_t own_bits(const struct mb_value *value, int index) {
  int bit = value->format.first_bit;
  if (!value->is_flag)
    return 0xffff;
  return index == value->span.count - 1 - bit / 16 ? 1U << bit % 16 : 0;
}

static void check_reading(struct device *device, const struct mb_value *value,
                          const uint16_t words[]) {
  for (int i = 0; i < value->span.count; i++) {
    int at = value->span.address + i;
    if (device->uses[at] == MEASUREMENT) {
      assert_int_equal(words[i], device->registers[at]);
      continue;
    }
    uint16_t alarms = words[i] & own_bits(value, i);
    uint16_t repeats = alarms & ~device->delivered[at];
    assert_int_equal(repeats & ~device->repeated[at], 0);
    device->repeated[at] &= ~repeats;
    device->delivered[at] &= ~alarms;
    if (!value->is_flag)
      device->raised[at] &= ~alarms;
    alarms_published += alarms != 0;
  }
}

/* Returns the number of values that it left out. */
static int poll_device(struct device *device) {
  mb_unit_poll(device->unit, world.now_seconds);
  int missing = 0;
  for (size_t i = 0; i < device->value_count; i++) {
    const struct mb_value *value = &device->values[i];
    const struct mb_reading *reading = mb_unit_reading(device->unit, i);
    if (reading->valid)
      check_reading(device, value, reading->words);
    missing += !reading->valid;
    /* A flag waits for no better poll, unless it is in doubt which registers a reply holds. */
    for (int word = 0; !world.rtu && value->is_flag && word < value->span.count; word++)
      assert_int_equal(device->delivered[value->span.address + word] & own_bits(value, word), 0);
  }
  return missing;
}

static int poll_all(double pause_seconds) {
  int missing = 0;
  for (int i = 0; i < DEVICES; i++)
    missing += poll_device(&world.devices[i]);
  world.now_seconds += pause_seconds;
  return missing;
}

static void run_round(unsigned seed, enum mb_transport transport) {
  static const uint16_t none[REGISTERS];
  set_up(seed, transport);
  double pause_seconds = below(2) ? 0.5 : 10;
  for (int poll = 0; poll < FAULTY_POLLS; poll++) {
    if (happens(3))
      world.devices[below(DEVICES)].dead_until_seconds = world.now_seconds + below(200);
    poll_all(pause_seconds);
  }
  world.lost_percent = world.late_percent = world.alarm_percent = 0;
  for (int poll = 0; poll < SOUND_POLLS; poll++)
    poll_all(10);
  assert_int_equal(poll_all(10), 0);
  for (int i = 0; i < DEVICES; i++) {
    assert_memory_equal(world.devices[i].delivered, none, sizeof none);
    mb_unit_free(world.devices[i].unit);
  }
  free(world.line);
}

static void run_rounds(enum mb_transport transport) {
  alarms_published = late_frames = 0;
  for (unsigned seed = 1; seed <= ROUNDS; seed++)
    run_round(seed, transport);
  assert_true(alarms_published > 10L * ROUNDS && late_frames > 5L * ROUNDS);
}

TEST(every_alarm_that_arrives_over_tcp_is_published_and_no_value_is_wrong) {
  run_rounds(MB_TCP);
}

TEST(every_alarm_that_arrives_over_rtu_is_published_and_no_value_is_wrong) {
  run_rounds(MB_SERIAL);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_alarm_that_arrives_over_tcp_is_published_and_no_value_is_wrong),
      cmocka_unit_test(every_alarm_that_arrives_over_rtu_is_published_and_no_value_is_wrong),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
