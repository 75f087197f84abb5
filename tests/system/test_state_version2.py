"""State folders of format version 2 open whole."""

import os
import time

import pytest

from harness import SOURCE
from harness.gpu import STORING_USER, Machine, Sweep, linkprobe
from harness.mpi_sweep import SimulatedFabric
from harness.ports import HDR, NDR, Host
from harness.stored import baselines, since, unpack, unzipped
from harness.terminal import DAY, Calendar

DATA = SOURCE / "tests/system/data/state_version2"
WRITTEN = 1798891200  # when the GPUs and the ports were last swept


def said(name):
    return Sweep(0, unzipped(DATA / f"{name}.jsonl.gz"), "")


class Node:
    """Of five GPUs one has gone. gpu1 and gpu2 were accepted; gpu0 had an Xid, and gpu3 errors."""

    def __init__(self, folder):
        self.machine = Machine(
            folder,
            count=4,
            gpu={"fields": {"94": 0}},
            gpus={"1": {"width": 8}, "2": {"nvlinks_down": 1}, "3": {"fields": {"94": 900000}}},
            links={"0>3": {"factor": 0.6}},
            nccl={"hop_us": 1e-4},
        )
        unpack(DATA / "gpu", self.machine.state_dir)
        self.calendar = Calendar(folder, time.time())
        self.go_to(0.01)

    def go_to(self, day):
        self.calendar.go_to(day + (WRITTEN - self.calendar.first_noon) / DAY)

    def sweep(self):
        return self.machine.sweep("--tests", "write,nccl", env=self.calendar.variables)

    def run(self, *arguments):
        environment = {**os.environ, **self.calendar.variables}
        done = linkprobe(*arguments, "--json", *self.machine.state_flags(), env=environment)
        return Sweep(done.returncode, done.stdout, done.stderr)


def assert_same_findings(now, then):
    for kind in ("fault", "warning"):
        assert since(now.records, kind) == since(then.records, kind) != {}


def test_a_gpu_node_keeps_its_baselines_acceptances_findings_and_history(folder):
    node = Node(folder)
    assert baselines(node.run("baseline").stdout) == baselines(said("gpu_baselines").stdout)
    assert_same_findings(node.run("status"), said("gpu_status"))
    for _ in range(2):
        sweep = node.sweep()
        assert_same_findings(sweep, said("gpu_status"))
        assert sweep.faults["missing_gpu"] == said("gpu_status").faults["missing_gpu"]
        assert "Xid 74, an NVLink error" in sweep.warnings["gpu0"]
        assert "900000 PCIe replays within" in sweep.warnings["gpu3"]
        assert not sweep.of_kind("notice")

    def past(shown):
        days = [(day["date"], day["medium"], day["lowest"]) for day in shown.of_kind("day")]
        episodes = [(fault["since"], fault["until"]) for fault in shown.of_kind("past_fault")]
        return [day for day in days if day[0] < "2027-01-02"], episodes

    days, episodes = past(node.run("status", "gpu3"))
    assert (days, episodes) == past(said("gpu3_status")) and days and episodes


def test_its_warnings_end_when_they_would_have_and_what_was_accepted_can_get_worse(folder):
    node = Node(folder)
    node.go_to(1.1)
    node.machine.change(gpus={"1": {"width": 4}, "2": {"nvlinks_down": 2}})
    sweep = node.sweep()
    assert {"gpu1", "gpu2"} <= set(sweep.faults) and not sweep.warnings


def test_a_node_whose_last_sweep_was_paused_keeps_its_findings(folder):
    gpus = {"0": {"fields": {"230": 1}}, "2": {"fields": {"94": 90000}}, "3": {"width": 8}}
    machine = Machine(folder, count=4, virtual=True, gpu={"fields": {"94": 0}}, gpus=gpus)
    unpack(DATA / "gpu_paused", machine.state_dir)
    calendar = Calendar(folder, time.time())
    for day, warned in ((0.01, {"gpu1", "gpu2"}), (3, set())):
        calendar.go_to(day + (WRITTEN - calendar.first_noon) / DAY)
        sweep = machine.sweep("--tests", "write", env=calendar.variables)
        assert (set(sweep.faults), set(sweep.warnings)) == ({"gpu0", "gpu3"}, warned)
        assert "Xid 74" in sweep.faults["gpu0"] and "x8 of x16" in sweep.faults["gpu3"]


@pytest.mark.skipif(os.geteuid(), reason="needs root, to mount a made-up /sys")
def test_ports_keep_their_past(folder):
    host = Host(folder, 6)
    (host.folder / "boot_id").write_text("5f1d3c1e-0000-4000-8000-000000000002\n")
    host.wait(WRITTEN + 60 - int(time.time()))
    unpack(DATA / "ports", host.state_dir)
    host.cards[0].set(rate=HDR)
    host.cards[1].train(width=8)  # accepted
    host.cards[2].count(link_downed=2)
    host.cards[3].down()
    host.cards[4].count(symbol_error=400)
    host.cards[5].remove()
    released = said("ports_status")
    for _ in range(2):
        sweep = host.sweep(after=10)
        assert_same_findings(sweep, released)
        assert (sweep.faults, sweep.warnings) == (released.faults, released.warnings)

    host.cards[0].set(rate=NDR)
    host.cards[1].train(width=4)
    host.cards[2].count(link_downed=3)
    faults = host.sweep(after=10).faults
    assert set(faults) == {"mlx5_1", "mlx5_2", "mlx5_3", "mlx5_5"}
    assert "lost its link 3 times" in faults["mlx5_2"]


def test_a_large_fabric_keeps_its_shelves_its_turn_and_its_fault(folder):
    rails = ["mlx5_0", "mlx5_1"]
    fabric = SimulatedFabric(folder, 66)
    unpack(DATA / "mpi_rails", folder / "state")
    fabric.change(ports=rails)
    # The folder was written by five sweeps, of which the last found n0007 slow on the first rail.
    assert since(fabric.sweep().records) == {"n0007:mlx5_0": 1798908234.723}
    assert fabric.sweep().status == 0
    user = ["--user", STORING_USER] if STORING_USER else []
    shown = linkprobe("baseline", "--json", "--state-dir", folder / "state", *user).stdout
    hops = [r for r in Sweep(0, shown, "").of_kind("baseline") if r["test"] == "ring"]
    counts = {hop["src"]: hop["sweeps"] for hop in hops}
    assert (counts["n0030:mlx5_0"], counts["n0030:mlx5_1"]) == (4, 3)
