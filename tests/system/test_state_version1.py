"""State folders of format version 1 open whole."""

import json

from pytest import approx

from harness import SOURCE
from harness.gpu import STORING_USER, Machine, Sweep, linkprobe
from harness.mpi_sweep import SimulatedFabric
from harness.stored import baselines, since, unpack, unzipped

DATA = SOURCE / "tests/system/data/state_version1"
# The hardware as it was when the GPU folder was written. gpu1 and gpu2 were then accepted.
GPUS = {
    "count": 4,
    "gpus": {"1": {"width": 8}, "2": {"nvlinks_down": 1}},
    "links": {"0>3": {"factor": 0.6}},
}


def test_a_gpu_nodes_baselines_acceptances_fault_and_pause_are_kept(folder):
    machine = Machine(folder, **GPUS)
    unpack(DATA / "gpu", machine.state_dir)
    released = baselines(unzipped(DATA / "gpu_baselines.jsonl.gz"))
    paused = machine.sweep()
    assert paused.in_state("skipped") == set(released) and "job42" in paused.stdout
    assert since(paused.records) == {"gpu0_to_gpu3": 1798892840.741}
    assert baselines(linkprobe("baseline", "--json", *machine.state_flags()).stdout) == released

    assert linkprobe("resume", "job42", "--state-dir", machine.state_dir).returncode == 0
    for _ in range(2):
        sweep = machine.sweep()
        assert since(sweep.records) == {"gpu0_to_gpu3": 1798892840.741}
        assert not sweep.of_kind("notice") and not sweep.of_kind("warning")
    (path,) = machine.state_dir.glob("gpu-default-*.jsonl")
    assert json.loads(path.read_text().partition("\n")[0])["version"] == 3


def test_a_fall_at_the_upgrade_is_held_against_the_old_baselines(folder):
    machine = Machine(folder, **GPUS, pair={"rate": 364})
    unpack(DATA / "gpu", machine.state_dir)
    linkprobe("resume", "job42", "--state-dir", machine.state_dir)
    sweep = machine.sweep()
    assert set(sweep.faults) == {"nvlink_fabric", "gpu0_to_gpu3"}
    assert sweep.links["gpu1", "gpu0", "write"]["expected"] == approx(393.6e9, rel=0.002)


def test_each_rail_of_a_large_fabric_moves_to_a_shelf_with_its_baselines(folder):
    rails = ["mlx5_0", "mlx5_1", "mlx5_2"]
    fabric = SimulatedFabric(folder, 66)
    unpack(DATA / "mpi_rails", folder / "state")
    fabric.change(ports=rails)
    assert [fabric.sweep().status for _ in rails] == [0, 0, 0]
    assert '"link"' not in (folder / "state/mpi-default.jsonl").read_text()
    user = ["--user", STORING_USER] if STORING_USER else []
    shown = linkprobe("baseline", "--json", "--state-dir", folder / "state", *user).stdout
    hops = [r for r in Sweep(0, shown, "").of_kind("baseline") if r["test"] == "ring"]
    # The folder was written by two sweeps of each rail, and each has now had a third.
    counts = {hop["src"]: hop["sweeps"] for hop in hops if hop["src"] != "all"}
    assert counts == {f"n{host:04}:{rail}": 3 for host in range(1, 67) for rail in rails}


def test_a_large_fabrics_fault_and_accepted_host_are_kept(folder):
    fabric = SimulatedFabric(folder, 66)
    unpack(DATA / "mpi", folder / "state")
    fabric.change(slow={"n0007": 0.5, "n0020": 0.7})
    for _ in range(3):
        done = fabric.sweep()
        assert since(done.records) == {"n0007": 1798892841.586} and len(done.faults()) == 1
    fabric.change(slow={"n0020": 0.7})
    assert fabric.sweep().status == 0
