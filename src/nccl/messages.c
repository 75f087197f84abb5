#include "messages.h"

#include "base/fields.h"
#include "base/message_fields.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* An array of int, without the zeros at its end. */
static json_t *encode_counts(const struct message_field *field, const void *value) {
  const int *counts = value;
  size_t length = field->size / sizeof *counts;
  while (length && !counts[length - 1])
    length--;
  json_t *array = json_array();
  for (size_t i = 0; i < length; i++)
    json_array_append_new(array, json_integer(counts[i]));
  return array;
}

static bool decode_counts(const struct message_field *field, const json_t *json, void *value) {
  int *counts = value;
  for (size_t i = 0; i < field->size / sizeof *counts; i++)
    counts[i] = (int)json_integer_value(json_array_get(json, i));
  return json_is_array(json);
}

static const struct field_type counts_field = {encode_counts, decode_counts};

#define SETTING(member) MEMBER_OF(struct nccl_settings, member)
static const struct message_field settings_fields[] = {
    {"version", &text_field, SETTING(version)},
    {"launched", &flag_field, SETTING(is_launched)},
    {"locks", &flag_field, SETTING(locks_gpus)},
    {"tells_faults", &flag_field, SETTING(tells_faults)},
    {"gpus", &int64_field, SETTING(gpus)},
    {"ranks", &int_field, SETTING(ranks_per_host)},
    {"share", &flag_field, SETTING(share_gpus)},
    {"through_ports", &flag_field, SETTING(through_ports)},
    {"beside_jobs", &flag_field, SETTING(beside_jobs)},
    {"exclusive_too", &flag_field, SETTING(exclusive_too)},
    {"all_to_all", &flag_field, SETTING(runs_all_to_all)},
    {"buffer_bytes", &int64_field, SETTING(buffer_bytes)},
    {"patience", &number_field, SETTING(patience_seconds)},
    {"life", &number_field, SETTING(life_seconds)},
    {"state_dir", &path_field, SETTING(state_dir)},
    {0},
};

#define ORDER(member) MEMBER_OF(struct nccl_order, member)
static const struct message_field order_fields[] = {
    {"do", &int_field, ORDER(verb)},
    {"step", &int_field, ORDER(step)},
    {"slot", &int_field, ORDER(slot)},
    {"shuns_mnnvl", &flag_field, ORDER(shuns_mnnvl)},
    {"rank", &int_field, ORDER(rank)},
    {"ranks", &int_field, ORDER(rank_count)},
    {"id", &text_field, ORDER(id.hex)},
    {"collective", &int_field, ORDER(timing.collective)},
    {"bytes", &int64_field, ORDER(timing.bytes)},
    {"burst", &int_field, ORDER(timing.burst)},
    {"samples", &int_field, ORDER(timing.samples)},
    {"seed", &int64_field, ORDER(timing.seed)},
    {0},
};

#define REPORT(member) MEMBER_OF(struct nccl_report, member)
static const struct message_field report_fields[] = {
    {"host", &int_field, REPORT(host)},
    {"slot", &int_field, REPORT(slot)},
    {"step", &int_field, REPORT(step)},
    {"transports", &int_field, REPORT(route.transports)},
    {"network", &int_field, REPORT(route.network)},
    {"shm_peers", &int64_field, REPORT(route.shm_peers)},
    {"port", &text_field, REPORT(route.port.name)},
    {"fused", &text_field, REPORT(route.port.fused)},
    {0},
};

static const struct message_field gpu_fields[] = {
    {"index", &int_field, REPORT(gpu.index)},
    {"uuid", &text_field, REPORT(gpu.uuid)},
    {"model", &text_field, REPORT(gpu.model)},
    {"switched", &flag_field, REPORT(gpu.is_switched)},
    {"nvlinks", &counts_field, REPORT(gpu.nvlinks)},
    {"clique", &text_field, REPORT(gpu.clique)},
    {"has_job", &flag_field, REPORT(gpu.has_job)},
    {"obstacle", &text_field, REPORT(gpu.obstacle)},
    {"nvlink_count", &int_field, REPORT(gpu.nvlink_count)},
    {0},
};

static const struct message_field fault_fields[] = {
    {"blame", &text_field, REPORT(fault.blame)},
    {"probe", &text_field, REPORT(fault.probe)},
    {"state", &int_field, REPORT(fault.state)},
    {"wide", &flag_field, REPORT(fault.is_wide)},
    {0},
};

static const struct message_field hello_fields[] = {
    {"node", &text_field, REPORT(hello.node)},
    {"hostname", &text_field, REPORT(hello.hostname)},
    {"tcp_port", &int_field, REPORT(hello.tcp_port)},
    {"key", &text_field, REPORT(hello.key)},
    {"rdma_port", &text_field, REPORT(hello.rdma_port)},
    {"fast_ports", &int_field, REPORT(hello.fast_ports)},
    {"fast_port", &number_field, REPORT(hello.fast_port_bytes_per_second)},
    {"slow_port", &number_field, REPORT(hello.slow_port_bytes_per_second)},
    {"refusal", &text_field, REPORT(hello.refusal)},
    {"lacks_gpus", &flag_field, REPORT(hello.lacks_gpus)},
    {0},
};

static const struct message_field ready_fields[] = {{"version", &int_field, REPORT(version)}, {0}};
static const struct message_field id_fields[] = {{"id", &text_field, REPORT(id.hex)}, {0}};
static const struct message_field no_fields[] = {{0}};

static const struct message_field result_fields[] = {
    {"seconds", &number_field, REPORT(result.seconds)},
    {"spread", &number_field, REPORT(result.spread)},
    {"timing_seconds", &number_field, REPORT(result.timing_seconds)},
    {"wrong", &flag_field, REPORT(result.is_wrong)},
    {0},
};

static const struct message_field trouble_fields[] = {
    {"reason", &text_field, REPORT(trouble.reason)},
    {"lacks_nccl", &flag_field, REPORT(trouble.lacks_nccl)},
    {"set_up", &flag_field, REPORT(trouble.is_set_up)},
    {0},
};

static const struct {
  const char *word;
  const struct message_field *fields;
} report_kinds[NCCL_REPORT_KIND_COUNT] = {
    [NCCL_REPORT_GPU] = {"gpu", gpu_fields},
    [NCCL_REPORT_FAULT] = {"fault", fault_fields},
    [NCCL_REPORT_ALIVE] = {"alive", no_fields},
    [NCCL_REPORT_HELLO] = {"hello", hello_fields},
    [NCCL_REPORT_READY] = {"ready", ready_fields},
    [NCCL_REPORT_UNFIT] = {"unfit", trouble_fields},
    [NCCL_REPORT_ID] = {"id", id_fields},
    [NCCL_REPORT_JOINED] = {"joined", no_fields},
    [NCCL_REPORT_CONNECTED] = {"connected", no_fields},
    [NCCL_REPORT_LEFT] = {"left", no_fields},
    [NCCL_REPORT_RESULT] = {"result", result_fields},
    [NCCL_REPORT_FAILED] = {"failed", trouble_fields},
    [NCCL_REPORT_LEAVING] = {"leaving", trouble_fields},
    [NCCL_REPORT_ERROR] = {"error", trouble_fields},
};

int nccl_timing_collectives(const struct nccl_timing *timing) {
  return timing->burst * (timing->samples + 1);
}

json_t *nccl_settings_encode(const struct nccl_settings *settings) {
  return message_fields_encode(settings_fields, settings, json_object());
}

json_t *nccl_order_encode(const struct nccl_order *order) {
  return message_fields_encode(order_fields, order, json_object());
}

json_t *nccl_report_encode(const struct nccl_report *report) {
  json_t *object = json_pack("{ss}", "say", report_kinds[report->kind].word);
  message_fields_encode(report_fields, report, object);
  return message_fields_encode(report_kinds[report->kind].fields, report, object);
}

static int decode(const char *text, const struct message_field *fields, void *message,
                  struct error *error) {
  json_t *object = json_loads(text, 0, NULL);
  int status = message_fields_decode(fields, object, message, error);
  json_decref(object);
  return status;
}

int nccl_settings_decode(const char *text, struct nccl_settings *settings, struct error *error) {
  *settings = (struct nccl_settings){0};
  int status = decode(text, settings_fields, settings, error);
  if (*settings->version && strcmp(settings->version, SUITE_VERSION) != 0)
    return error_set(error, NCCL_WORKER " is version " SUITE_VERSION ", not %s", settings->version);
  if (status < 0 || settings->buffer_bytes < 1 || settings->ranks_per_host > NCCL_MAX_SLOTS)
    return error_set(error, NCCL_WORKER " is started by linkprobe, not by hand");
  return 0;
}

int nccl_order_decode(const char *text, struct nccl_order *order, struct error *error) {
  *order = (struct nccl_order){.verb = -1};
  if (decode(text, order_fields, order, error) < 0)
    return -1;
  const struct nccl_timing *timing = &order->timing;
  if (order->verb < 0 || order->verb >= NCCL_VERB_COUNT || timing->collective < 0 ||
      timing->collective >= NCCL_COLLECTIVE_COUNT)
    return error_set(error, "an order names nothing to do");
  if (order->slot < 0 || order->slot >= NCCL_MAX_SLOTS || timing->samples > NCCL_MAX_SAMPLES)
    return error_set(error, "an order is out of range");
  return 0;
}

static int decode_report(const json_t *object, struct nccl_report *report, struct error *error) {
  memset(report, 0, sizeof *report);
  while (strcmp(field_text(object, "say"), report_kinds[report->kind].word) != 0)
    if (++report->kind == NCCL_REPORT_KIND_COUNT)
      return error_set(error, "it is no report");
  if (message_fields_decode(report_fields, object, report, error) < 0 ||
      message_fields_decode(report_kinds[report->kind].fields, object, report, error) < 0)
    return -1;
  int gpu = report->kind == NCCL_REPORT_GPU ? report->gpu.index : 0;
  if (report->slot < 0 || report->slot >= NCCL_MAX_SLOTS || gpu < 0 || gpu >= GPU_MAX)
    return error_set(error, "a report is out of range");
  return 0;
}

int nccl_report_decode(const char *text, struct nccl_report *report, struct error *error) {
  json_t *object = json_loads(text, 0, NULL);
  int status = decode_report(object, report, error);
  json_decref(object);
  return status;
}

bool nccl_message_write(int fd, const char *mark, json_t *message) {
  char line[PIPE_BUF];
  size_t length = (size_t)snprintf(line, sizeof line, "%s", mark);
  size_t room = sizeof line - length - 1;
  size_t size = json_dumpb(message, line + length, room, JSON_COMPACT);
  json_decref(message);
  if (size == 0 || size > room)
    return false;
  length += size;
  line[length++] = '\n';
  return write(fd, line, length) == (ssize_t)length;
}
