"""Baselines and faults from one sweep to the next: the stored state and `baseline`."""

import resource
import subprocess

import pytest
from pytest import approx

from harness.gpu import STORING_USER, Machine, Sweep, linkprobe
from harness.mpi_sweep import SimulatedFabric


def learned(folder, **changes):
    machine = Machine(folder, **{"count": 4, **changes})
    for _ in range(3):
        assert machine.sweep().status == 0
    return machine


def baseline(machine, *arguments):
    return linkprobe("baseline", *arguments, *machine.state_flags())


def state_file(machine):
    (path,) = machine.state_dir.glob("*.jsonl")
    return path


def test_links_that_sink_together_are_one_fault_until_they_recover(folder):
    machine = learned(folder)
    machine.change(pair={"rate": 350})
    for _ in range(3):
        assert "88% of its baseline of 39" in machine.sweep().faults["nvlink_fabric"]
    machine.change(gpu={"jobs": 1}, pair={"rate": 396})
    assert list(machine.sweep().faults) == ["nvlink_fabric"], "a skipped sweep clears nothing"
    assert not machine.sweep("--when-busy", "probe").faults, "a lower bound can"


def test_hits_count_across_runs_to_declare_and_to_clear(folder):
    machine = learned(folder)
    statuses = []
    for factor in (0.5, 1, 0.5, 0.5, 0.5, 1, 0.5, 1, 1, 1):
        machine.change(links={"0>1": {"factor": factor}})
        statuses.append(machine.sweep("--hits", 3).status)
    assert statuses == [3, 0, 3, 3, 1, 1, 1, 1, 1, 0]


def test_a_low_link_is_retested_alone(folder):
    machine = Machine(folder, count=4, links={"0>1": {"factor": 0.5}})
    machine.sweep("--tests", "read", "--repetitions", 1)
    flows = [event.words[2:] for event in machine.events("batch")]
    assert flows[6:] == [["0>1"], ["0>1"]] and all(len(batch) == 2 for batch in flows[:6])


def test_a_spell_of_load_on_the_hosts_memory_is_waited_out(folder):
    machine = learned(folder, count=1)
    machine.change(links={"host>0": {"factor": 0.8, "factor_seconds": 0.4}})
    assert not machine.sweep().faults
    machine.change(links={"host>0": {"factor_seconds": None}})
    first, second = machine.sweep(), machine.sweep()
    assert list(first.faults) == list(second.faults) == ["gpu0"]
    assert second.records[-1]["rounds"] < first.records[-1]["rounds"], "a known fault is not"


def test_baselines_are_tied_to_settings_and_follow_the_hardware(folder):
    machine = learned(folder, count=2, gpus={"0": {"to_gpu": 53}})
    machine.change(link={"factor": 0.8})
    assert machine.sweep(size="32KiB").status == 0
    assert machine.sweep(size="65536").status == 1

    machine.change(
        link={"factor": 1},
        gpus={"0": {"serial": 1, "to_gpu": None}, "1": {"serial": 0, "to_gpu": 53}},
    )
    assert machine.sweep().status == 0
    shown = Sweep(0, baseline(machine, "show", "gpu1", "--json").stdout, "").records
    kept = [r for r in shown if (r["src"], r["test"], r["sweeps"]) == ("host", "write", 4)]
    assert [r["baseline"] for r in kept] == [approx(53e9, rel=0.01)]

    machine.change(link={"factor": 0.8}, gpus={"0": {"serial": 8}, "1": {"serial": 9}})
    assert machine.sweep().status == 0, "new GPUs start afresh"


def test_a_uniform_shift_with_the_driver_is_one_warning_and_hides_no_fault(folder):
    machine = learned(folder, driver="580.1")
    machine.change(driver="590.2", link={"factor": 0.88}, links={"2>3": {"factor": 0.6}})
    for _ in range(2):
        sweep = machine.sweep()
        (warning,) = sweep.of_kind("warning")
        assert (
            "to 88% of their baselines, with the change from driver 580.1 to driver 590.2"
            in warning["message"]
        )
        assert list(sweep.faults) == ["gpu2_to_gpu3"]
    baseline(machine, "accept", "driver")
    assert not machine.sweep().of_kind("warning")


def test_an_accepted_fault_is_normal_until_it_gets_worse(folder):
    machine = learned(folder)
    machine.change(gpus={"1": {"width": 8}, "2": {"nvlinks_down": 1}})
    assert set(machine.sweep().faults) == {"gpu1", "gpu2"}
    assert "FAULT gpu1: " in baseline(machine).stdout
    assert "nothing to accept" in baseline(machine, "accept", "gpu7").stderr
    assert baseline(machine, "accept", "gpu1").returncode == 0
    assert set(machine.sweep().faults) == {"gpu2"}
    baseline(machine, "accept", "--all")
    assert machine.sweep().status == 0
    machine.change(gpus={"1": {"width": 4}})
    assert "x4 of x16" in machine.sweep().faults["gpu1"]


def test_reset_learns_afresh(folder):
    machine = learned(folder)
    machine.change(link={"factor": 0.8})
    assert list(machine.sweep().faults) == ["all_links"]
    assert baseline(machine, "reset", "--all").returncode == 0
    assert machine.sweep().status == 0


def test_a_bridge_that_was_there_and_a_gpu_that_was_are_missed(folder):
    machine = learned(folder, name="a100_bridged")
    machine.change(pairs={"2-3": {"nvlinks_down": 12}})
    assert list(machine.sweep().faults) == ["gpu2_and_gpu3"]
    machine = learned(folder)
    machine.change(count=3, gpus={"1": {"serial": 2}, "2": {"serial": 3}})
    assert machine.sweep().faults == {
        "missing_gpu": "missing_gpu: the driver lists 3 of 4 GPUs; the one at 5101:00:00.0 is gone"
    }


def test_a_narrowed_run_forgets_nothing(folder):
    machine = learned(folder)
    machine.change(link={"factor": 0.8})
    machine.sweep("--from", 0, "--to", 1, "--tests", "latency")
    assert list(machine.sweep().faults) == ["all_links"]


def test_a_narrowed_run_leaves_a_fault_elsewhere_untouched(folder):
    machine = Machine(folder, count=4, gpus={"2": {"to_gpu": 20}})
    (first,) = machine.sweep().of_kind("fault")
    (outside,) = machine.sweep("--from", 0, "--to", 1).of_kind("fault")
    (again,) = machine.sweep().of_kind("fault")
    assert first["since"] == outside["since"] == again["since"]
    assert first["seen"] and again["seen"] and "seen" not in outside


def test_two_of_four_gpus_that_were_always_slow_are_named(folder):
    slow = [f"{a}>{b}" for a in range(4) for b in range(4) if a != b and {a, b} & {1, 3}]
    machine = Machine(folder, count=4, links={link: {"factor": 0.75} for link in slow})
    assert set(machine.sweep().faults) == {"gpu1", "gpu3"}


def test_an_accepted_status_follows_its_gpu_to_another_number(folder):
    machine = Machine(folder, count=4, gpus={"2": {"nvlinks_down": 1}})
    assert list(machine.sweep().faults) == ["gpu2"]
    baseline(machine, "accept", "gpu2")
    machine.change(
        gpus={"0": {"serial": 2, "nvlinks_down": 1}, "2": {"serial": 0, "nvlinks_down": 0}}
    )
    assert machine.sweep().status == 0
    machine.change(gpus={"2": {"nvlinks_down": 1}})
    assert list(machine.sweep().faults) == ["gpu2"]


def test_an_accepted_host_of_a_large_fabric_is_quiet_until_it_gets_worse(folder):
    fabric = SimulatedFabric(folder, 100)
    fabric.change(slow={"n0050": 0.6})
    assert list(fabric.sweep().faults()) == ["n0050"]
    flags = ["--state-dir", folder / "state", *(["--user", STORING_USER] if STORING_USER else [])]
    assert linkprobe("baseline", "accept", "n0050", *flags).returncode == 0
    assert [fabric.sweep().status for _ in range(3)] == [0, 0, 0]
    fabric.change(slow={"n0050": 0.3})
    assert list(fabric.sweep().faults()) == ["n0050"]


def test_a_part_that_keeps_dipping_becomes_a_warning_that_can_be_accepted(folder):
    machine = Machine(folder, count=2)
    for factor in (0.5, 1, 0.5, 1):
        machine.change(links={"0>1": {"factor": factor}})
        sweep = machine.sweep("--tests", "write")
        assert sweep.status == (factor < 1)
    (warning,) = sweep.of_kind("warning")
    assert "keeps dipping: 2 times, to as little as 50%" in warning["message"]
    assert baseline(machine, "accept", "gpu0_to_gpu1").returncode == 0
    assert not machine.sweep("--tests", "write").of_kind("warning")


def test_an_expectation_that_matches_nothing_is_an_error(folder):
    sweep = Machine(folder, count=1).sweep("--expect", "hots_to_gpu*=500GB/s")
    assert sweep.status == 2 and "hots_to_gpu*" in sweep.stderr


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b"\0" * 99, lambda b: b + b]
)
def test_a_damaged_file_is_kept_aside_and_reported(folder, damage):
    machine = Machine(folder, count=1)
    machine.sweep()
    damaged = damage(state_file(machine).read_bytes())
    state_file(machine).write_bytes(damaged)
    sweep = machine.sweep()
    (aside,) = machine.state_dir.glob("*.damaged-*")
    assert sweep.status == 0 and aside.name in sweep.of_kind("notice")[0]["message"]
    assert aside.read_bytes() == damaged and not machine.sweep().of_kind("notice")


def test_a_later_releases_file_is_left_alone(folder):
    machine = Machine(folder, count=1)
    machine.sweep()
    later = state_file(machine).read_text().replace('"version":3', '"version":4')
    state_file(machine).write_text(later)
    assert "later release" in machine.sweep().of_kind("notice")[0]["message"]
    assert state_file(machine).read_text() == later


def test_a_write_that_fails_half_way_loses_nothing(folder):
    machine = learned(folder)
    before = state_file(machine).read_bytes()
    done = subprocess.run(
        machine.command(),
        env=machine.environment(SIM_TRACE=""),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "cannot store" in done.stderr
    assert state_file(machine).read_bytes() == before and not list(machine.state_dir.glob("*.new"))


def test_a_fault_stands_while_its_siblings_are_busy_or_left_out(folder):
    machine = Machine(folder, count=4, gpus={"0": {"to_gpu": 42, "numa": 1}})
    assert list(machine.sweep().faults) == ["gpu0"]
    assert list(machine.sweep("--from", 0, "--to", 0).faults) == ["gpu0"]
    machine.change(gpu={"jobs": 1}, gpus={"0": {"jobs": 0}})
    assert "76% of its siblings'" in machine.sweep().faults["gpu0"]


def test_a_bad_gpu_on_a_half_busy_node_is_one_fault(folder):
    machine = learned(folder, count=8)
    links = {link: {"factor": 0.7} for i in range(1, 8) for link in (f"0>{i}", f"{i}>0")}
    machine.change(links=links, gpus={str(i): {"jobs": 1} for i in range(4, 8)})
    assert list(machine.sweep().faults) == ["gpu0"]


@pytest.mark.parametrize("count, pair_rate", [(4, 1), (2, 7.2)])
def test_a_driver_change_excuses_no_steep_or_local_fall(folder, count, pair_rate):
    machine = learned(folder, name="pcie3", count=count, driver="580.1")
    machine.change(driver="590.2", pair={"pcie_rate": pair_rate})
    sweep = machine.sweep("--tests", "write")
    assert len(sweep.faults) == 1 and not sweep.of_kind("warning")


@pytest.mark.parametrize("name", ["h100_mesh", "a100_bridged"])
def test_a_missing_gpu_convicts_none_of_its_partners_and_can_be_forgotten(folder, name):
    machine = learned(folder, name=name)
    machine.change(count=3)
    assert list(machine.sweep().faults) == ["missing_gpu"]
    baseline(machine, "reset", "missing_gpu")
    assert machine.sweep().status == 0


@pytest.mark.parametrize("name", ["h100_mesh", "a100_bridged"])
def test_a_pairs_fault_outlasts_another_gpus_mig_mode(folder, name):
    machine = Machine(folder, name, pairs={"0-1": {"nvlinks_down": 1}})
    assert list(machine.sweep("--health").faults) == ["gpu0_and_gpu1"]
    machine.change(gpus={"3": {"mig": True}})
    assert list(machine.sweep("--health").faults) == ["gpu0_and_gpu1"]
    machine.change(gpus={"3": None}, pairs={"0-1": {"nvlinks_down": 0}})
    assert machine.sweep("--health").status == 0


def test_a_shell_run_takes_the_blocks_rules_and_a_trial_is_not_stored(folder, collectd):
    machine = Machine(folder, count=1)
    daemon = collectd(machine.config('Expect "host_to_*=60GB/s"\nSweepInterval 3600')).start()
    daemon.wait_value("gpu_p2p-sweep/sweep_failed-default")
    assert machine.sweep().links["host", "gpu0", "write"]["expected"] == 60e9
    assert not machine.sweep("--expect", "host_to_* 60e9").of_kind("notice")
    trial = machine.sweep("--expect", "100GB/s")
    assert trial.status == 1 and "not stored" in trial.of_kind("notice")[0]["message"]
    assert machine.sweep("--health").status == 0


def test_a_run_with_another_environment_or_the_default_drop_percent_is_a_trial(folder, collectd):
    machine = Machine(folder, count=1)
    daemon = collectd(machine.config("DropPercent 40\nSweepInterval 3600")).start()
    daemon.wait_value("gpu_p2p-sweep/sweep_failed-default")
    daemon.stop()
    stored = state_file(machine).read_bytes()
    machine.change(link={"factor": 0.7})
    assert machine.sweep("--drop-percent", 7).status == 1
    assert "Environment" in machine.sweep("--environment", "A=b").of_kind("notice")[0]["message"]
    assert state_file(machine).read_bytes() == stored
    assert not machine.sweep().faults and state_file(machine).read_bytes() != stored


def test_corrupt_data_is_told_before_it_is_a_fault(folder):
    sweep = Machine(folder, count=2, links={"0>1": {"fault": "flip"}}).sweep("--hits", 2)
    assert sweep.of_kind("notice")[0]["message"] == "gpu0 to gpu1 write delivered wrong data"
