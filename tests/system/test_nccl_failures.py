"""What NCCL's own ways and its set-up must not be taken for, with the simulated NCCL."""

import os
import resource
import signal
import subprocess

import pytest

import test_nccl_job as job
from harness import BUILD
from harness.gpu import Machine, Sweep
from test_nccl_probe import node, run, whole

PORTS = {"network": "IB", "gpudirect": True, "net_rate": 48, "ports": 4}

pytestmark = pytest.mark.skipif(not (BUILD / "sim").exists(), reason="built without CUDA")


def run_with_locked_memory(machine, limits):
    command = machine.command("--json", "--tests", "nccl", "--through-ports")
    command = ["prlimit", f"--memlock={limits}", *command]
    done = subprocess.run(command, env=machine.environment(), capture_output=True, text=True)
    return Sweep(done.returncode, done.stdout, done.stderr)


def test_the_limit_on_locked_memory_is_raised_and_is_never_a_fault(folder):
    hard = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
    machine = node(folder, nccl={**PORTS, "locked_mib": 1 / 16})
    done = run_with_locked_memory(machine, f"4096:{hard}")
    assert done.status == 0, done.stderr
    machine.change(nccl={"locked_mib": 1e30})
    done = run_with_locked_memory(machine, f"4096:{hard}")
    assert (done.status, done.faults) == (2, {}) and "ulimit -l" in done.stderr


def test_the_rank_that_knows_the_cause_is_heard_after_its_peers(folder):
    done = run(node(folder, count=2, nccl={"gpus": {"1": {"shm_is_full": True}}}))
    assert done.status == 2 and "gpu1, /dev/shm is full" in done.stderr
    assert "libibverbs" not in done.stderr


@pytest.mark.parametrize("count", [2, 4])
def test_a_new_rank_that_cannot_open_its_gpu_is_no_fault(folder, count):
    """On a real H200 under MPS, the context after that of a killed rank failed with error 719."""
    machine = node(folder, count=count)
    assert run(machine).status == 0
    earlier = len(machine.events("nccl_init"))
    machine.change(nccl={"collective_seconds": 30})
    process = machine.start("--tests", "nccl")
    rank = machine.wait_for_event("nccl_init", after=earlier + count - 1)
    os.kill(rank.pid, signal.SIGSTOP)
    machine.change(nccl={"collective_seconds": None}, gpus={"1": {"context_error": 719}})
    os.kill(rank.pid, signal.SIGKILL)
    done = machine.finish(process)
    assert (done.status, done.faults) == (3, {})
    assert "on gpu1" in whole(done)["reason"] and "719" in whole(done)["reason"]


def test_an_abort_that_waits_for_its_peers_is_no_fault(folder):
    done = run(node(folder, count=3), "--timeout", "20")
    assert (done.status, done.faults) == (0, {})


def test_a_late_connection_gets_the_time_of_a_start(folder):
    """The all-to-all connects for 4.4 s. This Timeout allows a collective 1.3 s, and then 2.6."""
    machine = node(folder, count=9, nccl={"connect_seconds": 0.55})
    done = run(machine, "--timeout", "16", tests="nccl,nccl_all_to_all")
    assert (done.status, done.faults) == (0, {})


@pytest.mark.release
def test_a_gpu_that_never_connects_is_named(folder):
    done = run(node(folder, nccl={"gpus": {"2": {"fault": "hang_in_connect"}}}), "--timeout", "20")
    assert list(done.faults) == ["gpu2"]


def test_a_failure_of_every_pair_convicts_only_what_has_worked(folder):
    machine = node(folder, nccl={"fault": "crash"})
    done = run(machine)
    assert (done.status, done.faults) == (2, {}) and "never worked" in done.stderr
    assert run(machine, tests="write,nccl").status == 3
    machine.change(nccl={"fault": None})
    assert run(machine).status == 0
    machine.change(nccl={"fault": "crash"})
    assert run(machine, env={"NCCL_ALGO": "NVLS"}).status == 2
    assert list(run(machine).faults) == ["all_links"]


@pytest.mark.parametrize("count, ports", [(4, 4), (4, 2), (3, 2)])
def test_rails_that_do_not_meet_are_no_fault(folder, count, ports):
    machine = node(folder, count=count, nccl={**PORTS, "ports": ports, "rails_meet": False})
    assert run(machine).status == 0
    done = run(machine, "--through-ports")
    assert (done.status, done.faults) == (2, {}) and "rails that meet" in done.stderr


def test_direct_and_fused_ports_are_blamed_by_their_own_names(folder):
    slow = {"net_factor": 0.5}
    machine = node(folder, nccl={**PORTS, "data_direct": True, "gpus": {"3": slow}})
    assert list(run(machine, "--through-ports").faults) == ["mlx5_3"]
    machine = node(folder, nccl={**PORTS, "ports": 8, "fused": True, "gpus": {"3": slow}})
    done = run(machine, "--through-ports")
    assert list(done.faults) == ["mlx5_6"] and "mlx5_7" in done.faults["mlx5_6"]


def test_libfabric_over_tcp_is_sockets(folder, cluster):
    hosts = cluster(2)
    job.show_rdma_ports(folder, hosts)
    machine = job.machine_with(folder, network="Libfabric", provider="tcp", net_rate=1)
    done = job.run(folder, machine, hosts)
    assert (done.status, list(done.faults())) == (0, ["nccl_sockets"]), done


@pytest.mark.parametrize("count", [2, 5])
def test_a_host_that_never_had_gpudirect_is_named_and_measured(folder, cluster, count):
    machine = job.machine_with(folder, **job.RDMA, hosts={"n2": {"gpudirect": False}})
    done = job.run(folder, machine, cluster(count))
    assert list(done.faults()) == ["nccl_gpudirect"], done
    assert "(n2)" in done.faults()["nccl_gpudirect"]
    rates = [link["bytes_per_second"] / 1e9 for link in done.links("nccl_net").values()]
    assert rates == pytest.approx([48, 24, 48, 48, 48] if count > 2 else [], rel=0.01)


def test_hosts_with_fewer_gpus_or_no_driver_are_named(folder, cluster):
    machine = job.machine_with(folder, 2)
    machine.change(hosts={"n2": {"count": 1}, "n4": {"no_driver": True}})
    found = job.warnings(job.run(folder, machine, cluster(4)))
    assert "(n2)" in found["nccl_gpu_count"] and "(n4)" in found["nccl_set_up"]


def test_a_host_with_fewer_gpus_than_ranks_does_not_stop_the_others(folder, cluster):
    hosts, machine = cluster(3), job.machine_with(folder, 2)
    machine.change(hosts={"n2": {"count": 1}})
    done = job.run(folder, machine, hosts, "--ranks-per-host", "2")
    assert "(n2)" in job.warnings(done)["nccl_gpu_count"] and job.record(done)["ranks"] == 5, done
    done = job.run(folder, machine, hosts, "--ranks-per-host", "3")
    assert done.status == 2 and "has 2 GPUs for 3 ranks" in done.stderr, done


@pytest.mark.parametrize("tests, free_mib", [("nccl", 5000), ("nccl_all_to_all", 7000)])
def test_nccl_starts_only_where_it_has_room(folder, tests, free_mib):
    machine = node(folder, gpu={"free_mib": free_mib, "jobs": 1})
    done = run(machine, "--when-busy", "probe", tests=tests)
    assert "too little free memory" in whole(done, tests)["reason"]
    assert not machine.events("context")


@pytest.mark.release
@pytest.mark.parametrize("tests, timeout", [("nccl", 30), ("write", 60), ("write,nccl", 60)])
def test_eight_contexts_may_take_a_second_each(folder, tests, timeout):
    machine = node(folder, count=8, contexts_take_turns=True, context_seconds=1)
    done = run(machine, "--timeout", timeout, tests=tests)
    assert (done.status, done.in_state("skipped")) == (0, set())


def test_an_h20_card_needs_no_bridge(folder):
    card = {"model": "NVIDIA H20 NVL16"}
    done = Machine(folder, "h100_nvl_no_bridge", virtual=None, gpu=card).sweep()
    assert (done.status, done.faults) == (0, {})
