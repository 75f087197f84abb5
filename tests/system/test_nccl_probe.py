"""The NCCL tests on one node, with the simulated driver and NCCL."""

import random
import signal
import time
from pathlib import Path

import pytest

from harness import BUILD, wait_for
from harness.gpu import Machine, Sweep, linkprobe
from harness.ports import HDR, Host

ALL_TESTS = ["nccl", "nccl_all_gather", "nccl_reduce_scatter", "nccl_all_to_all"]

pytestmark = pytest.mark.skipif(not (BUILD / "sim").exists(), reason="built without CUDA")


def node(folder, name="h100_switched", count=4, nccl=None, **changes):
    """Hops cost no fixed time, so small messages read the machine's true rates."""
    return Machine(folder, name, count=count, nccl={"hop_us": 1e-4, **(nccl or {})}, **changes)


def run(machine, *flags, tests="nccl", **options):
    return machine.sweep("--tests", tests, *flags, **options)


def whole(done, test="nccl"):
    return done.links["all", "all", test]


def warnings(done):
    return {record["blame"]: record["message"] for record in done.of_kind("warning")}


def shared_memory_files():
    return set(Path("/dev/shm").glob("nccl-*"))


def test_bus_bandwidth_is_the_rate_of_the_links_for_every_collective(folder):
    machine = node(folder, count=3)
    done = run(machine, tests=",".join(ALL_TESTS))
    assert done.status == 0, done.stderr
    for test in ALL_TESTS:
        assert done.gigabytes("all", "all", test) == pytest.approx(396, rel=0.01)
    # Three shares of whole 16 bytes do not fill 64 KiB.
    assert [record["size_bytes"] for record in done.of_kind("nccl")] == [65536] + 3 * [65520]
    assert done.metrics("nccl")["nccl_transport-p2p"] == 1 and not machine.workers()


def test_latency_is_that_of_eight_bytes_round_the_ring_twice(folder):
    done = run(node(folder, count=2, nccl={"hop_us": 5}))
    assert whole(done, "nccl_latency")["seconds"] == pytest.approx(10e-6, rel=0.01)


def test_the_size_follows_the_time_and_then_stays(folder):
    machine = node(folder, count=2, pair={"rate": 0.1})
    first = run(machine, size=None)
    assert first.metrics("nccl")["nccl_size-nccl"] == 1 << 20  # 10.5 ms at 100 MB/s
    machine.change(pair={"rate": 0.04})
    second = run(machine, size=None)
    assert second.metrics("nccl")["nccl_size-nccl"] == 1 << 20
    assert list(second.faults) == ["all_to_all"]


@pytest.mark.parametrize(
    "trouble, state",
    [
        ({"factor": 0.8}, "degraded"),
        ({"fault": "wrong"}, "corrupt"),
        ({"fault": "stale"}, "corrupt"),
        ({"fault": "crash"}, "down"),
        ({"fault": "error_in_init"}, "down"),
        ({"fault": "hang"}, "down"),
        pytest.param({"fault": "hang_in_init"}, "down", marks=pytest.mark.release),
    ],
)
def test_the_gpu_at_fault_is_named(folder, trouble, state):
    before = shared_memory_files()
    machine = node(folder, nccl={"gpus": {"2": trouble}})
    done = run(machine, "--timeout", "15" if "hang" in str(trouble) else "60")
    assert (done.status, list(done.faults)) == (1, ["gpu2"]), done.links
    assert done.links["gpu2", "all", "nccl_pair"]["state"] == state
    assert not machine.workers()
    # Those of a test that runs beside this one go when it ends.
    new = shared_memory_files() - before
    wait_for(lambda: not new & shared_memory_files(), "NCCL's files to be removed")


def test_the_gpu_that_the_first_pairs_leave_out_is_named_too(folder):
    done = run(node(folder, count=5, nccl={"gpus": {"4": {"fault": "crash"}}}))
    assert list(done.faults) == ["gpu4"]


@pytest.mark.parametrize("test", ALL_TESTS[1:])
def test_one_wrong_bit_in_any_collective_is_found(folder, test):
    done = run(node(folder, count=2, nccl={"gpus": {"1": {"fault": "wrong"}}}), tests=test)
    assert whole(done, test)["state"] == "corrupt" and done.status == 1


@pytest.mark.parametrize(
    "seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.release) for seed in range(3, 30))]
)
def test_random_faults_are_named_exactly(folder, seed):
    dice = random.Random(seed)
    count = dice.randint(5, 8)
    troubles = [{"factor": 0.85}, {"factor": 0.5}, {"fault": "wrong"}, {"fault": "crash"}]
    bad = {str(gpu): dice.choice(troubles) for gpu in dice.sample(range(count), dice.randint(1, 2))}
    done = run(node(folder, count=count, nccl={"gpus": bad}))
    assert set(done.faults) == {f"gpu{gpu}" for gpu in bad}, (count, bad)


def test_another_version_or_setting_has_its_own_baseline(folder):
    machine = node(folder, count=2)
    assert run(machine).status == 0
    machine.change(nccl={"factor": 0.6, "version": 23007})
    assert run(machine).status == 0
    machine.change(nccl={"factor": 0.3})
    assert run(machine, env={"NCCL_ALGO": "Tree"}).status == 0


def test_a_lost_gpu_is_the_only_finding(folder):
    done = run(node(folder, gpus={"1": {"lost": True}}))
    assert list(done.faults) == ["gpu1"] and "is lost" in whole(done)["reason"]


def test_a_fault_that_no_pair_shows_is_the_collectives_own(folder):
    done = run(node(folder, nccl={"fault": "wrong", "least_ranks": 3}))
    assert list(done.faults) == ["all_to_all"]


def test_two_gpus_on_a_bridge_are_blamed_together(folder):
    done = run(node(folder, "a100_bridged", links={"2>3": {"factor": 0.5}}))
    assert list(done.faults) == ["gpu2_and_gpu3"], done.faults


@pytest.mark.parametrize("name", ["a100_bridged", "h100_mesh", "pcie3"])
def test_healthy_machines_have_no_finding(folder, name):
    done = run(node(folder, name))
    assert (done.status, done.faults, warnings(done)) == (0, {}, {}), done.faults


@pytest.mark.release
def test_a_collective_that_is_merely_late_is_no_fault(folder):
    """Six take 1.8 s, and this Timeout allows them 1.3 s at first."""
    done = run(
        node(folder, count=2, nccl={"collective_seconds": 0.3}),
        "--timeout",
        "16",
        tests=ALL_TESTS[1],
    )
    assert (done.status, done.faults) == (0, {})


def test_a_start_that_never_worked_is_no_fault(folder):
    machine = node(folder, count=2, nccl={"fault": "hang_in_init"})
    began = time.monotonic()
    done = run(machine, "--timeout", "5")
    assert (done.status, done.faults) == (3, {}) and time.monotonic() - began < 10
    assert "longer Timeout" in whole(done)["reason"] and not machine.workers()
    machine.change(nccl={"fault": "error_in_init"})
    done = run(machine)
    assert done.status == 2 and "no socket interface found" in done.stderr


def test_what_gpu_p2p_blames_is_no_second_page(folder):
    machine = node(folder, gpus={"1": {"nvlinks_down": 6}})
    assert list(run(machine, tests="write,nccl").faults) == ["gpu1"]
    done = run(machine, "--name", "training")
    assert done.links["gpu1", "all", "nccl_pair"]["reason"] == "gpu_p2p blames gpu1"
    assert all("NCCL" not in message for message in done.faults.values())


def test_lost_nvlink_and_nvls_are_configuration(folder):
    machine = node(folder, nccl={"nvls": True})
    assert run(machine).of_kind("nccl")[0]["transports"] == ["p2p", "nvls"]
    done = run(machine, env={"NCCL_NVLS_ENABLE": "0"})
    assert (done.status, done.faults, list(warnings(done))) == (0, {}, ["nccl_nvls"])
    done = run(machine, "--environment", "NCCL_P2P_DISABLE=1")
    assert (done.status, done.faults) == (0, {}) and done.gigabytes("all", "all", "nccl") < 40
    assert "gpu0 and gpu1" in warnings(done)["nccl_shared_memory"]
    assert not warnings(run(machine))


def test_through_its_own_ports_a_node_names_the_slow_one(folder):
    network = {"network": "IB", "gpudirect": True, "net_rate": 48, "ports": 4}
    machine = node(folder, nccl={**network, "gpus": {"3": {"net_factor": 0.5}}})
    assert run(machine).status == 0
    done = run(machine, "--through-ports")
    assert list(done.faults) == ["mlx5_3"], done.faults
    assert done.of_kind("nccl")[0]["transports"] == ["rdma", "gpudirect"]


def test_a_port_that_rdma_port_blames_is_no_second_page(folder):
    host = Host(folder, 4)
    host.cards[3].set(rate=HDR)
    assert list(host.sweep().faults) == ["mlx5_3"]
    machine = node(folder, nccl={"network": "IB", "ports": 4, "gpus": {"3": {"net_factor": 0.5}}})
    variables = [f"--environment={name}={value}" for name, value in machine.variables.items()]
    flags = ["--json", "--tests", "nccl", "--through-ports", "--size", "64KiB", *variables]
    ran = host.run("gpu", *flags)
    done = Sweep(ran.returncode, ran.stdout, ran.stderr)
    assert (done.status, done.faults) == (3, {}), done.stderr
    assert done.links["gpu3", "all", "nccl_net"]["reason"] == "rdma_port blames mlx5_3"


def test_ranks_share_a_gpu_only_on_request(folder):
    machine = node(folder, count=1)
    done = run(machine)
    assert done.status == 3 and "two GPUs" in whole(done)["reason"]
    assert "set ShareGpus" in run(machine, "--ranks-per-host", "2").stderr
    done = run(machine, "--share-gpus", "--ranks-per-host", "3")
    (record,) = done.of_kind("nccl")
    assert (done.status, record["ranks"], record["shared_gpus"]) == (0, 3, True)


def test_without_nccl_it_is_an_error_only_alone(folder):
    machine = node(folder, count=2)
    (machine.folder / "libnccl.so.2").write_text("")
    done = run(machine)
    assert done.status == 2 and "NCCL is not installed" in done.stderr
    done = run(machine, tests="write,nccl")
    assert whole(done)["state"] == "skipped" and done.gigabytes("gpu0", "gpu1") > 0


def test_busy_gpus_are_left_alone(folder):
    machine = node(folder, count=5, gpus={"0": {"jobs": 1}, "1": {"free_mib": 1200}})
    done = run(machine)
    assert whole(done)["reason"] == "gpu0 runs a job" and not done.faults
    assert {int(event.words[0]) for event in machine.events("context")} == {2, 3, 4}
    assert done.in_state("ok") == {(f"gpu{i}", "all", "nccl_pair") for i in (2, 3, 4)}


@pytest.mark.parametrize("event", ["job", "pause", "kill"])
def test_its_ranks_leave_at_once(folder, event):
    machine = node(folder, count=3, nccl={"collective_seconds": 30})
    process = machine.start("--tests", "nccl")
    machine.wait_for_event("nccl_init", after=2)
    if event == "job":
        machine.change(gpus={"1": {"jobs": 1}})
    elif event == "pause":
        assert linkprobe("pause", "--state-dir", machine.state_dir).returncode == 0
        assert not machine.workers()
    else:
        process.send_signal(signal.SIGKILL)
    wait_for(lambda: not machine.workers(), "the ranks to end", seconds=4)
    done = machine.finish(process)
    assert not done.faults and (event == "kill" or done.status == 3)


def test_no_rank_is_killed_amid_its_kernels(folder):
    """Under MPS that breaks the server's other clients. On an H100, 21 aborted ones took 0.67 s."""
    machine = node(folder, count=2, nccl={"collective_seconds": 0.025})
    process = machine.start("--tests", "nccl", "--size", "1KiB", "--repetitions", "20")
    probes, timed = 2, 21
    machine.wait_for_event("nccl_collective", after=2 * (probes + 1))
    machine.change(gpus={"1": {"jobs": 1}})
    assert not machine.finish(process).faults
    gpus = [event.words[0] for event in machine.events("nccl_collective")]
    assert min(gpus.count("0"), gpus.count("1")) >= probes + timed


def test_collectd_keeps_the_values_through_health_runs(folder, collectd):
    machine = node(folder, count=2)
    options = 'Tests "nccl"\nHealthInterval 0.1'
    config = machine.config(options).replace("SweepInterval 0.2", "SweepInterval 600")
    daemon = collectd(config).start()
    names = [
        "gpu_p2p-all_to_all/link_bandwidth-default-nccl",
        "gpu_p2p-nccl/nccl_size-default-nccl",
    ]
    daemon.wait_value(names[0])
    health_runs = len(machine.events("nvml"))
    machine.wait_for_event("nvml", after=health_runs + 2)
    counts = [len(daemon.series()[name]) for name in names]
    for name, count in zip(names, counts):
        wait_for(lambda: len(daemon.series()[name]) > count + 1, name)
    assert [daemon.latest()[name] for name in names] == pytest.approx([396e9, 65536], rel=0.01)
    assert len(machine.events("nccl_init")) == 2


def test_a_fault_that_is_known_elsewhere_hides_no_wrong_result(folder):
    machine = node(folder, gpus={"1": {"nvlinks_down": 6}})
    assert list(run(machine, tests="write").faults) == ["gpu1"]
    machine.change(nccl={"fault": "wrong", "least_ranks": 3})
    done = run(machine, "--name", "training")
    assert (done.status, whole(done)["state"]) == (1, "corrupt")
