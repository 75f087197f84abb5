"""Real MPICH across test hosts with shaped links: what is measured, and who is blamed."""

import contextlib
import itertools
import os
import shutil
import subprocess
import sys

import pytest

from harness import wait_for
from harness.cluster import MBIT, PORTS
from harness.mpi_sweep import SHAPED_BYTES_PER_SECOND, WORKER, Sweep, faulty, sweep

LEAVES = ["--groups", "west=n[1-2]", "--groups", "east=n[3-4],n[90-99]"]
BOTH_PORTS = {"eth0": "ACTIVE", "eth1": "ACTIVE"}
NO_PORT_CHOSEN = {"UCX_NET_DEVICES": None}

# A stream from one test host to another, for a minute at most.
SINK = """
import signal, socket
signal.alarm(60)
server = socket.create_server(("", 9))
print(flush=True)
peer = server.accept()[0]
while peer.recv(1 << 20): pass
"""
SOURCE = """
import socket, sys
peer = socket.create_connection((sys.argv[1], 9))
while True: peer.sendall(bytes(1 << 20))
"""


@contextlib.contextmanager
def traffic(hosts, src, dst):
    command = [*hosts.enter(dst), sys.executable, "-c", SINK]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as sink:
        sink.stdout.readline()
        command = [*hosts.enter(src), sys.executable, "-c", SOURCE, hosts.address(dst, "eth0")]
        with subprocess.Popen(command) as source:
            try:
                yield
            finally:
                source.kill()


def test_every_directed_pair_is_measured_in_few_rounds(folder, cluster):
    hosts = cluster(5)
    done = sweep(folder, "--tests", "pairs", cluster=hosts, hosts="N[1-4], n5\r")
    assert done.status == 0, done
    assert done.pairs_in("ok") == set(itertools.permutations(hosts.hosts, 2))
    rates = sorted(link["bytes_per_second"] for link in done.links().values())
    assert rates[len(rates) // 2] == pytest.approx(SHAPED_BYTES_PER_SECOND, rel=0.15)
    assert hosts.leftovers() == {}


def test_all_tests_run_across_hosts_with_several_ranks(folder, cluster):
    tests = ["--tests", "ring,pairs,halo,rma,barrier,allreduce", "--ranks-per-host", "2"]
    done = sweep(folder, *tests, cluster=cluster(2))
    assert done.status == 0, done
    assert {link["state"] for link in done.links().values()} == {"ok"}
    ranks = ["n1:r0", "n1:r1", "n2:r0", "n2:r1"]
    assert set(done.links("pairs")) == set(itertools.permutations(ranks, 2))
    assert set(done.links("ring_latency")) == set(zip(ranks, ranks[1:] + ranks))
    assert done.links("pairs")["n1:r0", "n1:r1"]["class"] == "inside_host host"
    assert done.links("pairs")["n1:r0", "n2:r1"]["class"] == "same_leaf host"
    assert len(done.links("rma_get")) == len(done.links("rma_put")) == 4


def test_one_slow_direction_blames_that_link_alone(folder, cluster):
    hosts = cluster(4)
    hosts.shape("n2", "n4", MBIT * 0.7)
    done = sweep(folder, cluster=hosts)
    assert done.status == 1 and list(done.faults()) == ["n2_to_n4"]
    assert done.pairs_in("degraded") == {("n2", "n4")}


def test_a_slow_direction_is_one_fault_with_several_ranks_a_host(folder, cluster):
    hosts = cluster(3)
    hosts.shape("n2", "n3", MBIT * 0.7)
    done = sweep(folder, "--tests", "pairs", "--ranks-per-host", "2", cluster=hosts)
    assert list(done.faults()) == ["n2_to_n3"]


def test_a_slow_host_is_one_fault(folder, cluster):
    hosts = cluster(4)
    hosts.shape_host("n3", MBIT * 0.7)
    done = sweep(folder, cluster=hosts)
    assert done.status == 1 and list(done.faults()) == ["n3"]


def test_a_job_that_uses_the_same_ports_convicts_nothing(folder, cluster):
    hosts = cluster(2)
    launcher = hosts.launcher() + faulty(folder, "idle_cpus")
    arguments = ["--tests", "pairs", "--size", "256KiB", "--repetitions", "2"]
    with traffic(hosts, "n1", "n2"):
        done = sweep(folder, *arguments, "--expect", "100MB/s", cluster=hosts, launcher=launcher)
    assert done.status == 3 and all(link["lower_bound"] for link in done.links().values()), done


def test_sweeps_take_the_rails_in_turn_and_blame_a_slow_port(folder, cluster):
    hosts = cluster(4)
    hosts.shape_host("n2", MBIT * 0.7, "eth1")
    arguments = ["--rails", "eth0,eth1", "--tests", "pairs"]
    first, second, third = (sweep(folder, *arguments, cluster=hosts) for _ in range(3))
    assert [done.ports_used() for done in (first, second, third)] == [{"eth0"}, {"eth1"}, {"eth0"}]
    assert first.status == 0 and list(second.faults()) == ["n2:eth1"]
    assert list(third.faults()) == ["n2:eth1"], "the fault stands while the other rail has its turn"


def test_rails_default_to_the_active_rdma_ports_and_a_lost_one_is_named(folder, cluster):
    hosts = cluster(3)
    for host in hosts.hosts:
        hosts.show_rdma_ports(host, {**BOTH_PORTS, "spare": "DOWN"})

    def next_sweep():
        return sweep(folder, "--tests", "pairs", cluster=hosts, env=NO_PORT_CHOSEN)

    assert next_sweep().ports_used() == {"eth0"}
    assert hosts.sent_bytes("n1", "eth1") < 100e3 < hosts.sent_bytes("n1", "eth0")
    state = "/sys/class/infiniband/eth1/ports/1/state"
    hosts.shell("n3", f"echo '1: DOWN' >{state}")
    done = next_sweep()
    assert done.faults().keys() == {"n3:eth1"} and "state DOWN" in done.faults()["n3:eth1"]
    assert done.pairs_in("ok") == {("n1:eth1", "n2:eth1"), ("n2:eth1", "n1:eth1")}
    hosts.shell("n3", f"echo '4: ACTIVE' >{state}")
    assert next_sweep().ports_used() == {"eth0"}
    assert next_sweep().status == 0


def test_an_active_port_that_leads_nowhere_is_passed_over(folder, cluster):
    hosts = cluster(2)
    for host in hosts.hosts:
        hosts.show_rdma_ports(host, {"bridge0": "ACTIVE", "eth0": "ACTIVE"})
    arguments = ["--tests", "barrier", "--timeout", "20"]
    done = sweep(folder, *arguments, cluster=hosts, env=NO_PORT_CHOSEN)
    [notice] = [record["message"] for record in done.records if record["kind"] == "notice"]
    assert done.status == 0 and "bridge0 is passed over" in notice, done
    assert hosts.sent_bytes("n1", "eth0") > 10e3


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_a_rank_runs_on_the_cpus_near_its_port(folder, cluster):
    hosts, near = cluster(2), max(os.sched_getaffinity(0))
    hosts.show_rdma_ports("n2", {"mlx5_0": "ACTIVE"}, near_cpus=f"{near},4000-4001")
    endless = ["--tests", "pairs", "--repetitions", "1000"]
    running = Sweep(folder, *endless, cluster=hosts, env=NO_PORT_CHOSEN)
    wait_for(lambda: sum(hosts.sent_bytes("n2", port) for port in PORTS) > 1e5, "transfers")
    cpus = {
        host: os.sched_getaffinity(pid)
        for host in hosts.hosts
        for pid, name in hosts.processes(host).items()
        if name == WORKER
    }
    running.process.terminate()
    running.wait()
    assert cpus == {"n1": os.sched_getaffinity(0), "n2": {near}}


def test_a_rail_that_no_host_has_is_a_set_up_error(folder, cluster):
    done = sweep(folder, "--rails", "mlx5_9:1", cluster=cluster(2))
    assert done.status == 2 and "no host has a port mlx5_9" in done.stderr


def test_a_loaded_trunk_blames_no_host(folder, cluster):
    hosts = cluster(4, leaves=2)
    hosts.shape_trunk(MBIT)
    arguments = [*LEAVES, "--tests", "pairs,barrier"]
    quiet = sweep(folder, *arguments, cluster=hosts)
    # A stall of this machine looks like load on the trunk.
    if quiet.status == 3 and not quiet.faults():
        shutil.rmtree(folder / "state")
        quiet = sweep(folder, *arguments, cluster=hosts)
    assert quiet.status == 0 and not quiet.faults(), quiet.records
    assert quiet.links("pairs")["n1", "n2"]["class"] == "same_leaf host"
    assert quiet.links("pairs")["n1", "n4"]["class"] == "across_leaves host"

    with traffic(hosts, "n1", "n4"):
        loaded = [sweep(folder, *arguments, cluster=hosts) for _ in range(3)]
    assert [done.status for done in loaded] == [3, 3, 3], loaded
    assert not loaded[0].faults() and loaded[2].faults()
    assert all("trunk" in message for message in loaded[2].faults().values())
    assert not set(loaded[2].faults()) & set(hosts.hosts)


def test_a_name_that_resolves_to_loopback_is_a_set_up_error(folder, cluster):
    hosts = cluster(3)
    with hosts.resolving("n2", "127.0.1.1"):
        done = sweep(folder, cluster=hosts)
    assert done.status == 2 and "n2 resolves to 127.0.1.1" in done.stderr and not done.records
    with hosts.resolving("collector", "127.0.1.1"):
        done = sweep(folder, "--timeout", "10", cluster=hosts)
    assert done.status == 2 and "collector resolves to 127.0.1.1" in done.stderr


def test_two_names_of_one_machine_are_a_set_up_error(folder, cluster):
    hosts = cluster(2)
    done = sweep(folder, cluster=hosts, hosts=f"n1,n2,{hosts.address('n2')}")
    assert done.status == 2 and "are the same machine" in done.stderr
