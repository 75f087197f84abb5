#include "slots.h"

#include "base/clock.h"
#include "base/text.h"
#include "cuda/affinity.h"
#include "leftovers.h"
#include "rank.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Enough for a rank to abort its kernels. Each collective in its queue starts, and finds out for
 * itself that it must end, which took 32 ms on an H100. */
#define GRACE_SECONDS 0.2
#define GRACE_PER_COLLECTIVE_SECONDS 0.05
/* With the grace. */
#define DYING_SECONDS 3.5

void nccl_slots_prepare(const struct nccl_slots *self) {
  /* NCCL must see the peers of each GPU. A GPU that is lost would hang CUDA's start. */
  char visible[GPU_MAX * 48] = "";
  for (int slot = 0; slot < self->gpus->count; slot++) {
    const struct nccl_gpu *gpu = &self->gpus->described[slot];
    if (!*gpu->obstacle && !strstr(visible, gpu->uuid))
      TEXT_APPEND(visible, ",", "%s", gpu->uuid);
  }
  setenv("CUDA_VISIBLE_DEVICES", visible, 1);
  /* A rank has one stream, and a context with one queue in place of eight is made sooner. */
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);
  if (!self->settings->through_ports)
    return;
  setenv("NCCL_P2P_DISABLE", "1", 1);
  setenv("NCCL_SHM_DISABLE", "1", 1);
  setenv("NCCL_PXN_DISABLE", "1", 1);
  setenv("NCCL_NVLS_ENABLE", "0", 1);
  setenv("NCCL_MNNVL_ENABLE", "0", 1);
}

/* NCCL refuses two ranks on one GPU, unless it takes them for two hosts. */
static void pose_as_own_host(int slot) {
  char name[HOST_NAME_MAX + 32] = "";
  gethostname(name, HOST_NAME_MAX);
  TEXT_APPEND(name, "-", "%d-%d", getpid(), slot);
  setenv("NCCL_HOSTID", name, 1);
}

static int start_rank(struct nccl_slots *self, const struct nccl_order *order,
                      struct error *error) {
  int index = order->slot;
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) < 0)
    return error_from_errno(error, "cannot start a rank");
  if (self->gpus->are_shared)
    pose_as_own_host(index);
  if (order->shuns_mnnvl)
    setenv("NCCL_MNNVL_ENABLE", "0", 1);
  int numa_node = gpu_affinity_node(self->gpus->claims[index].device);
  pid_t agent = getpid();
  pid_t pid = fork();
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    gpu_affinity_bind(numa_node);
    if (getppid() == agent && dup2(ends[0], STDIN_FILENO) >= 0)
      execl("/proc/self/exe", NCCL_WORKER, self->argument, self->gpus->described[index].uuid, NULL);
    _exit(127);
  }
  close(ends[0]);
  if (pid < 0) {
    close(ends[1]);
    return error_from_errno(error, "cannot start a rank");
  }
  self->slots[index] = (struct nccl_slot){.pid = pid, .orders_fd = ends[1]};
  return 0;
}

static void tell_to_stop(struct nccl_slot *slot) {
  if (!slot->pid || slot->told_seconds)
    return;
  nccl_signal_and_tidy(slot->pid, SIGTERM);
  /* One of NCCL's threads may take the signal, which would leave the rank waiting for an order. */
  close(slot->orders_fd);
  slot->told_seconds = clock_monotonic_seconds();
}

static bool is_slow_to_stop(const struct nccl_slot *slot) {
  double grace_seconds = GRACE_SECONDS + GRACE_PER_COLLECTIVE_SECONDS * slot->collectives;
  return slot->told_seconds && clock_monotonic_seconds() > slot->told_seconds + grace_seconds;
}

static void report_trouble(enum nccl_report_kind kind, int slot, int step,
                           const struct error *error) {
  struct nccl_report report = nccl_report_of_trouble(kind, error->message);
  report.slot = slot;
  report.step = step;
  nccl_report_send(report);
}

static void tend(struct nccl_slot *slot, int index) {
  int status;
  if (waitpid(slot->pid, &status, WNOHANG) == 0) {
    if (is_slow_to_stop(slot) && !slot->is_killed) {
      nccl_signal_and_tidy(slot->pid, SIGKILL);
      slot->is_killed = true;
    }
    return;
  }
  struct error error;
  if (WIFSIGNALED(status))
    error_format(&error, "its rank died of signal %d", WTERMSIG(status));
  else
    error_format(&error, "its rank exited with status %d", WEXITSTATUS(status));
  if (!slot->told_seconds) {
    report_trouble(NCCL_REPORT_FAILED, index, slot->step, &error);
    close(slot->orders_fd);
  }
  *slot = (struct nccl_slot){0};
}

void nccl_slots_tend(struct nccl_slots *self) {
  for (int index = 0; index < self->gpus->count; index++)
    if (self->slots[index].pid)
      tend(&self->slots[index], index);
}

static int wait_until_stopped(struct nccl_slots *self, const struct nccl_slot *slot,
                              struct error *error) {
  for (nccl_slots_tend(self); slot->told_seconds; nccl_slots_tend(self)) {
    if (clock_monotonic_seconds() > slot->told_seconds + DYING_SECONDS)
      return error_set(error, "its last rank is stuck in the driver");
    clock_sleep(1e-3);
  }
  return 0;
}

static void wait_until_all_stopped(struct nccl_slots *self) {
  struct error unused;
  for (int index = 0; index < self->gpus->count; index++)
    wait_until_stopped(self, &self->slots[index], &unused);
}

void nccl_slots_pass(struct nccl_slots *self, const struct nccl_order *order) {
  struct nccl_slot *slot = &self->slots[order->slot];
  struct error error;
  if (order->slot >= self->gpus->count || *self->gpus->described[order->slot].obstacle)
    return;
  if (order->verb == NCCL_ORDER_STOP) {
    tell_to_stop(slot);
    return;
  }
  /* Under MPS, an old rank that has to be killed would break a new one on its GPU. */
  if (self->gpus->are_shared)
    wait_until_all_stopped(self);
  if (wait_until_stopped(self, slot, &error) < 0) {
    report_trouble(NCCL_REPORT_FAILED, order->slot, order->step, &error);
    return;
  }
  if (!slot->pid && start_rank(self, order, &error) < 0) {
    report_trouble(NCCL_REPORT_UNFIT, order->slot, order->step, &error);
    return;
  }
  slot->step = order->step;
  slot->collectives = nccl_timing_collectives(&order->timing);
  nccl_message_write(slot->orders_fd, "", nccl_order_encode(order));
}

void nccl_slots_stop_all(struct nccl_slots *self) {
  for (int index = 0; index < self->gpus->count; index++)
    tell_to_stop(&self->slots[index]);
  wait_until_all_stopped(self);
}
