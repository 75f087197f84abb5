#include "link_design.h"

#include "base/fields.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* Collectives and copies between GPUs depend on where the kernel puts the ranks. */
#define UNSTEADY_NOISE 0.6
/* Through host memory that is all that they depend on: two threads of one core exchange a word
 * several times as fast as two sockets do. */
#define PLACEMENT_NOISE 0.95
/* Headers take 3 to 6% of a port's rate. */
#define TYPICAL_OF_PORT 0.95
/* It leaves room for a rank on the far socket, and none for a port at half its rate. */
#define LEAST_OF_PORT 0.6
/* 5 Gbit/s. */
#define TCP_MOST_BYTES_PER_SECOND 625e6
/* In a shorter transfer a message's fixed cost shows. */
#define LEAST_FIXED_SECONDS 200e-6

static struct link *last_link(const struct plan *plan) {
  return &plan->sweep->links[plan->sweep->link_count - 1];
}

static const struct host *host_of(const struct fabric *fabric, int member) {
  return &fabric->hosts[member / fabric->ranks_per_host];
}

/* A card's rate is the best that its model has on any host, so that a port which has trained low
 * is still held against the others. */
int link_design_rate_cards(struct plan *plan, struct error *error) {
  const struct fabric *fabric = plan->fabric;
  plan->cards = calloc(fabric->host_count, sizeof *plan->cards);
  if (!plan->cards)
    return error_no_memory(error);
  json_t *by_model = json_object();
  double best = 0;
  for (int host = 0; host < fabric->host_count; host++) {
    const struct host_port *port = &fabric->hosts[host].port;
    best = fmax(best, port->bytes_per_second);
    if (*port->model && port->bytes_per_second > field_number(by_model, port->model))
      json_object_set_new(by_model, port->model, json_real(port->bytes_per_second));
  }
  for (int host = 0; host < fabric->host_count; host++) {
    const struct host_port *port = &fabric->hosts[host].port;
    struct card *card = &plan->cards[host];
    if (!port->bytes_per_second)
      continue;
    card->bytes_per_second = fmax(port->bytes_per_second, field_number(by_model, port->model));
    card->is_slower = *port->model && card->bytes_per_second < best;
  }
  json_decref(by_model);
  return 0;
}

static const struct card *slower_card(const struct plan *plan, int src, int dst) {
  const struct card *a = &plan->cards[src / plan->fabric->ranks_per_host];
  const struct card *b = &plan->cards[dst / plan->fabric->ranks_per_host];
  return a->bytes_per_second < b->bytes_per_second ? a : b;
}

/* Rails need not be alike, nor need the cards on one rail. */
static void add_ports_to_class(const struct plan *plan, int src, int dst, struct link *link) {
  const struct fabric *fabric = plan->fabric;
  if (*fabric->rail)
    TEXT_APPEND(link->class, " ", "%s", fabric->rail);
  const struct card *card = slower_card(plan, src, dst);
  if (card->is_slower)
    TEXT_APPEND(link->class, " ", "%.0fG", card->bytes_per_second * 8e-9);
}

static double local_noise(const struct plan *plan, const struct link *link, bool on_gpu) {
  bool is_expected = expect_find(&plan->fabric->options->sweep.rules.expect, link);
  return on_gpu || is_expected ? UNSTEADY_NOISE : PLACEMENT_NOISE;
}

static void pass_host(struct plan *plan, int host, bool through_port, enum part_way way) {
  const struct fabric *fabric = plan->fabric;
  if (through_port && *fabric->rail)
    sweep_pass(plan->sweep, fabric_port_name(fabric, host).text, PART_PORT, way);
  sweep_pass(plan->sweep, fabric->hosts[host].label, PART_DEVICE, way);
}

static void pass_member(struct plan *plan, int member, bool through_port, enum part_way way) {
  const struct fabric *fabric = plan->fabric;
  if (fabric->ranks_per_host > 1)
    sweep_pass(plan->sweep, fabric_member_name(fabric, member, through_port).text, PART_RANK, way);
  pass_host(plan, member / fabric->ranks_per_host, through_port, way);
}

/* A lone rail is all the links that there are. */
static void pass_rail(struct plan *plan) {
  if (plan->fabric->rail_count == 1)
    return;
  char name[PART_SIZE] = RAIL_PART;
  TEXT_APPEND(name, "", "%s", plan->fabric->rail);
  sweep_pass(plan->sweep, name, PART_GROUP, WAY_THROUGH);
}

/* What the links of all ranks between two hosts have in common. */
static void pass_paths(struct plan *plan, const struct task *task, bool two_way) {
  const struct fabric *fabric = plan->fabric;
  struct endpoint from = fabric_port_name(fabric, task->src / fabric->ranks_per_host);
  struct endpoint to = fabric_port_name(fabric, task->dst / fabric->ranks_per_host);
  enum part_way way = two_way ? WAY_AFFECTED : WAY_THROUGH;
  sweep_pass(plan->sweep, part_link_name(from.text, to.text).text, PART_PATH, way);
  sweep_pass(plan->sweep, part_pair_name(from.text, to.text).text, PART_PATHS, WAY_THROUGH);
}

static void pass_leaves(struct sweep *sweep, const char *from, const char *to) {
  sweep_pass(sweep, from, PART_GROUP, WAY_THROUGH);
  if (from == to)
    return;
  sweep_pass(sweep, to, PART_GROUP, WAY_THROUGH);
  sweep_pass(sweep, from, PART_GROUP, WAY_OUT);
  sweep_pass(sweep, to, PART_GROUP, WAY_IN);
  sweep_pass(sweep, part_pair_name(from, to).text, PART_TRUNK, WAY_THROUGH);
}

static void classify_pair(const struct plan *plan, const struct task *task, struct link *link) {
  const struct fabric *fabric = plan->fabric;
  const struct host *from = host_of(fabric, task->src), *to = host_of(fabric, task->dst);
  int per_host = fabric->ranks_per_host;
  const char *path = link->crosses_trunk ? "across_leaves" : "same_leaf";
  snprintf(link->class, sizeof link->class, "%s %s", from == to ? "inside_host" : path,
           fabric->buffers);
  /* Each GPU has its own distance from the port and from the other GPUs. */
  if (per_host > 1 && mpi_options_of(fabric)->buffers == BUFFERS_CUDA)
    TEXT_APPEND(link->class, " ", "r%d_r%d", task->src % per_host, task->dst % per_host);
  if (from != to)
    add_ports_to_class(plan, task->src, task->dst, link);
}

void link_design_pair(struct plan *plan, const struct task *task) {
  const struct fabric *fabric = plan->fabric;
  const struct host *from = host_of(fabric, task->src), *to = host_of(fabric, task->dst);
  struct link *link = last_link(plan);
  bool is_remote = from != to;
  link->own_parts = true;
  link->is_latency = link->two_way = task->operation == OP_LATENCY;
  if (!link->is_latency)
    TEXT_COPY(link->method, "pairs");
  TEXT_COPY(link->medium, is_remote ? "network" : "memory");
  link->crosses_trunk = from->leaf != to->leaf;
  link->may_cross_trunk = is_remote && !from->leaf;
  link->rotates = is_remote && fabric->rail_count > 1;
  classify_pair(plan, task, link);
  if (!is_remote)
    link->noise = local_noise(plan, link, mpi_options_of(fabric)->buffers == BUFFERS_CUDA);

  pass_member(plan, task->src, is_remote, link->two_way ? WAY_THROUGH : WAY_OUT);
  pass_member(plan, task->dst, is_remote, link->two_way ? WAY_THROUGH : WAY_IN);
  if (is_remote && fabric->ranks_per_host > 1)
    pass_paths(plan, task, link->two_way);
  if (is_remote && from->leaf && to->leaf)
    pass_leaves(plan->sweep, from->leaf, to->leaf);
  if (is_remote)
    pass_rail(plan);
  sweep_pass(plan->sweep, PART_ALL_LINKS, PART_ALL, WAY_THROUGH);
}

void link_design_summary(struct plan *plan, const struct task *task) {
  const struct fabric *fabric = plan->fabric;
  int member = task->src == EVERY_MEMBER ? task->dst : task->src;
  const struct host *host = host_of(fabric, member);
  struct link *link = last_link(plan);
  TEXT_COPY(link->medium, "summary");
  snprintf(link->class, sizeof link->class, "summary %s", fabric->buffers);
  add_ports_to_class(plan, member, member, link);
  link->rotates = fabric->rail_count > 1;

  pass_host(plan, member / fabric->ranks_per_host, true, WAY_AFFECTED);
  if (host->leaf)
    pass_leaves(plan->sweep, host->leaf, host->leaf);
  pass_rail(plan);
  sweep_pass(plan->sweep, PART_ALL_LINKS, PART_ALL, WAY_THROUGH);
}

void link_design_collective(struct plan *plan, const struct task *task) {
  const struct fabric *fabric = plan->fabric;
  struct link *link = last_link(plan);
  const char *memory = "host";
  if (operation_uses_nvshmem(task->operation))
    memory = "cuda_direct";
  else if (task->operation == OP_LAP || task->operation == OP_HALO)
    memory = fabric->buffers;
  snprintf(link->class, sizeof link->class, "collective %s", memory);
  TEXT_COPY(link->medium, "collective");
  link->meets_all = true;
  bool has_owner = operation_uses_armci(task->operation);
  link->is_latency = !has_owner && task->operation != OP_NVSHMEM_PUT;
  link->rotates = fabric->rail_count > 1 || (has_owner && fabric_is_large(fabric));
  link->noise = UNSTEADY_NOISE;
  if (fabric->host_count == 1)
    link->noise = local_noise(plan, link, strcmp(memory, "host") != 0);

  if (!has_owner) {
    sweep_pass(plan->sweep, part_link_name(link->src, link->dst).text, PART_LINK, WAY_THROUGH);
    return;
  }
  if (task->operation == OP_GET)
    pass_member(plan, task->src, true, WAY_OUT);
  else
    pass_member(plan, task->dst, true, WAY_IN);
  pass_rail(plan);
  sweep_pass(plan->sweep, PART_ALL_LINKS, PART_ALL, WAY_THROUGH);
}

bool link_design_outruns_tcp(double bytes_per_second) {
  return bytes_per_second > TCP_MOST_BYTES_PER_SECOND;
}

void link_design_bandwidth(const struct plan *plan, size_t index, const struct result *result) {
  const struct fabric *fabric = plan->fabric;
  const struct task *task = &plan->tasks[index];
  double rate = slower_card(plan, task->src, task->dst)->bytes_per_second;
  double fixed_bytes = (double)mpi_options_of(fabric)->size_bytes;
  bool by_tcp = result->went_by_tcp || !host_of(fabric, task->src)->port.is_rdma ||
                !host_of(fabric, task->dst)->port.is_rdma;
  /* The way from a GPU to the port may be narrower than the port. */
  bool can_fill = mpi_options_of(fabric)->buffers == BUFFERS_HOST && !result->bypassed_port &&
                  !(by_tcp && link_design_outruns_tcp(rate)) &&
                  !(fixed_bytes && fixed_bytes < LEAST_FIXED_SECONDS * rate);
  struct link *link = &plan->sweep->links[index];
  link->typical = can_fill ? TYPICAL_OF_PORT * rate : 0;
  link->least = can_fill ? LEAST_OF_PORT * rate : 0;
}
