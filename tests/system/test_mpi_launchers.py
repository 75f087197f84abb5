"""What holds under every launcher that logs in to its hosts, and how the worker is chosen."""

import contextlib
import itertools
import shutil
import signal
import subprocess

import pytest

from harness import PREFIX, cluster as clusters, wait_for
from harness.mpi_sweep import SHAPED_BYTES_PER_SECOND, STORING_USER, Sweep, SimulatedFabric, sweep

QUICK = ["--tests", "pairs", "--timeout", "10"]
WORKERS = PREFIX / "libexec/collectd-interconnect"


def among(*hosts):
    return set(itertools.permutations(hosts, 2))


def test_open_mpi_measures_each_link_with_the_collector_among_the_hosts(folder, cluster):
    hosts = cluster(3)
    hosts.shape("n3", "n1", 250)
    where = {"hosts": "n3,n2,n1", "wrapper": hosts.enter("n2"), "cluster": hosts}
    done = sweep(folder, "--tests", "pairs,barrier", launcher=hosts.launcher("openmpi"), **where)
    rates = {ends: link["bytes_per_second"] for ends, link in done.links("pairs").items()}
    assert 0.5 < rates.pop(("n3", "n1")) / SHAPED_BYTES_PER_SECOND < 0.7, done
    assert len(rates) == 5 and all(0.8 < r / SHAPED_BYTES_PER_SECOND < 1.1 for r in rates.values())
    wait_for(lambda: not hosts.leftovers(), "every rank and daemon to end", seconds=3)


@pytest.mark.release
def test_open_mpi_runs_several_ranks_a_host(folder, cluster):
    hosts = cluster(2)
    arguments = ["--tests", "ring,rma", "--ranks-per-host", "2"]
    done = sweep(
        folder, *arguments, cluster=hosts, hosts="n2,n1", launcher=hosts.launcher("openmpi")
    )
    rates = {ends: link.get("bytes_per_second") for ends, link in done.links("ring").items()}
    assert rates["n2:r1", "n1:r0"] < 1.1 * SHAPED_BYTES_PER_SECOND < rates["n2:r0", "n2:r1"], done
    assert {link["state"] for link in done.links("rma_get").values()} == {"ok"}


def test_a_plain_mpirun_is_asked_for_its_family(folder):
    wrapper = folder / "mpirun"
    wrapper.write_text(f'#!/bin/sh\necho "$@" >>{folder}/said\nexec {clusters.MPIRUN} "$@"\n')
    wrapper.chmod(0o755)
    done = sweep(folder, "--tests", "pairs", launcher=[wrapper])
    assert len(done.pairs_in("ok")) == 2, done
    assert "/linkprobe-openmpi " in (folder / "said").read_text()


def test_a_worker_can_be_named(folder):
    worker = folder / "site-worker"
    worker.write_text(f'#!/bin/sh\ntouch {folder}/ran\nexec {WORKERS}/linkprobe-mpi "$@"\n')
    worker.chmod(0o755)
    done = sweep(folder, "--tests", "pairs", "--worker", worker)
    assert len(done.pairs_in("ok")) == 2 and (folder / "ran").exists(), done
    done = sweep(folder, "--worker", "typo")
    assert done.status == 2 and "Worker: give a full path" in done.stderr


@pytest.mark.release
def test_local_ranks_need_only_the_open_mpi_worker(folder):
    (folder / "bin").mkdir(mode=0o755)
    workers = folder / WORKERS.relative_to(PREFIX)
    workers.mkdir(parents=True)
    shutil.copy(PREFIX / "bin/linkprobe", folder / "bin")
    shutil.copy(WORKERS / "linkprobe-openmpi", workers)
    done = sweep(folder, "--tests", "pairs", prefix=folder)
    assert len(done.pairs_in("ok")) == 2, done


@pytest.mark.parametrize("family", [pytest.param("mpich", marks=pytest.mark.release), "openmpi"])
def test_a_refusal_in_any_words_is_told_from_a_dead_host(folder, cluster, family):
    hosts = cluster(4)
    ssh = hosts.remote_shell_with(
        "login",
        'echo "Authorised users only." >&2\n'
        '[ "$1" != n3 ] || { echo "You have no active jobs on this node" >&2; exit 255; }\n'
        '[ "$1" != n4 ] || { echo "ssh: connect to host n4: No route to host" >&2; exit 255; }',
    )
    done = sweep(folder, *QUICK, cluster=hosts, launcher=hosts.launcher(family, ssh))
    assert list(done.faults()) == ["n4"] and "No route to host" in done.faults()["n4"], done
    assert "no active jobs" in done.links("pairs")["n1", "n3"]["reason"]
    assert done.pairs_in("ok") == among("n1", "n2")


@pytest.mark.parametrize("family", ["mpich", "openmpi"])
def test_a_login_that_ends_in_silence_is_told_from_a_dead_host(folder, cluster, family):
    """As a quiet ssh ends: with the status of the shell /bin/false on n3, and its own on n4."""
    hosts = cluster(4)
    ssh = hosts.remote_shell_with("login", "case $1 in n3) exit 1 ;; n4) exit 255 ;; esac")
    launcher = hosts.launcher(family, ssh)
    flags = ["--tests", "pairs", "--timeout", "10"]
    done = sweep(folder, *flags, cluster=hosts, launcher=launcher)
    assert list(done.faults()) == ["n4"] and done.pairs_in("ok") == among("n1", "n2"), done
    assert "login shell" in done.links("pairs")["n1", "n3"]["reason"]
    hosts.remote_shell_with("login", "exit 1")
    done = sweep(folder, *flags, cluster=hosts, launcher=launcher)
    assert done.status == 2 and "login shell" in done.stderr, done


@pytest.mark.parametrize("words", ["A call to mkdir was unable to create the directory", ""])
def test_a_launcher_that_stumbles_once_neither_hides_a_dead_host_nor_drops_a_live_one(
    folder, cluster, words
):
    """Open MPI's issue 8510: launchers that start together can remove each other's folder."""
    hosts = cluster(3)
    ssh = hosts.remote_shell_with("login", '[ "$1" != n3 ] || exit 255')
    marks = folder / "marks"
    marks.mkdir()
    marks.chmod(0o777)
    mpirun = folder / "mpirun.openmpi"
    mpirun.write_text(
        f"""#!/bin/sh
        host=$(echo "$*" | sed -n 's|.*--host \\(n[23]\\) -n 1 /bin/echo.*|\\1|p')
        if [ "$host" ] && mkdir {marks}/$host 2>/dev/null; then printf '{words}' >&2; exit 1; fi
        exec {clusters.MPIRUN} "$@"
        """
    )
    mpirun.chmod(0o755)
    done = sweep(folder, *QUICK, cluster=hosts, launcher=[mpirun, "--mca", "plm_rsh_agent", ssh])
    assert sorted(mark.name for mark in marks.iterdir()) == ["n2", "n3"]
    assert list(done.faults()) == ["n3"] and done.pairs_in("ok") == among("n1", "n2"), done


@pytest.mark.parametrize("family", ["mpich", pytest.param("openmpi", marks=pytest.mark.release)])
def test_a_late_login_is_waited_for(folder, cluster, family):
    hosts = cluster(3)
    ssh = hosts.remote_shell_with("login", '[ "$1" != n2 ] || sleep 3')
    launcher = hosts.launcher(family, ssh)
    done = sweep(folder, "--tests", "pairs", "--timeout", "20", cluster=hosts, launcher=launcher)
    assert len(done.pairs_in("ok")) == 6, done


@pytest.mark.release
def test_a_silent_host_is_named_although_open_mpi_then_starts_no_rank(folder, cluster):
    hosts = cluster(3)
    with hosts.cut_off("n2"):
        done = sweep(folder, *QUICK, cluster=hosts, launcher=hosts.launcher("openmpi"))
        assert list(done.faults()) == ["n2"] and done.pairs_in("ok") == among("n1", "n3"), done
        wait_for(lambda: not hosts.leftovers(), "every rank and daemon to end", seconds=3)


@contextlib.contextmanager
def sweeping(folder, hosts, family):
    """A sweep that is held once data flows, until the block ends."""
    launcher = hosts.launcher(family)
    running = Sweep(folder, "--tests", "pairs", "--timeout", "20", cluster=hosts, launcher=launcher)
    wait_for(lambda: hosts.sent_bytes("n2") > 1e6, "the first transfers")
    running.process.send_signal(signal.SIGSTOP)
    try:
        yield running
    finally:
        running.process.send_signal(signal.SIGCONT)


@pytest.mark.release
def test_a_host_cut_off_under_open_mpi_is_named_and_keeps_no_daemon(folder, cluster):
    hosts = cluster(4)
    with contextlib.ExitStack() as partition:
        with sweeping(folder, hosts, "openmpi") as running:
            partition.enter_context(hosts.cut_off("n3"))
        done = running.wait()
        assert list(done.faults()) == ["n3"], done
        assert done.pairs_in("ok") >= among("n1", "n2", "n4")
        wait_for(lambda: not hosts.leftovers(), "every rank and daemon to end", seconds=4)


@pytest.mark.release
def test_nothing_of_open_mpi_outlives_a_linkprobe_that_is_killed(folder, cluster):
    hosts = cluster(3)
    with sweeping(folder, hosts, "openmpi") as running:
        running.process.kill()
    running.wait()
    wait_for(lambda: not hosts.leftovers(), "every rank and daemon to end", seconds=10)


@pytest.mark.release
@pytest.mark.parametrize("cut", ["host", "pair", "port"])
def test_a_cut_in_the_data_network_is_named_under_open_mpi(folder, cluster, cut):
    hosts = cluster(4)
    one, other = (hosts.address(host, "eth0") for host in ("n1", "n2"))
    if cut == "port":
        hosts.shell("n1", "ip link set eth0 down")
    with hosts.dropping(f"ip saddr {one}" + (f" ip daddr {other}" if cut == "pair" else "")):
        done = sweep(folder, "--timeout", "40", cluster=hosts, launcher=hosts.launcher("openmpi"))
    assert list(done.faults()) == ["n1_and_n2" if cut == "pair" else "n1"], done
    assert done.pairs_in("ok") >= among("n2", "n3", "n4")


def test_a_paused_host_is_skipped(folder, cluster):
    hosts = cluster(3)
    linkprobe, state = PREFIX / "bin/linkprobe", folder / "state"
    subprocess.run(["install", "-d", "-m700", "-o", STORING_USER, state], check=True)
    pause = f"{linkprobe} pause --state-dir {state} --for 1h repair"
    hosts.shell("n2", f"mount -t tmpfs -o mode=700,uid={STORING_USER} none {state}; {pause}")
    done = sweep(folder, *QUICK, cluster=hosts)
    assert done.pairs_in("ok") == among("n1", "n3"), done
    assert done.links("pairs")["n1", "n2"]["reason"] == 'n2 is paused by "repair"'
    assert hosts.sent_bytes("n2") < 1e4


def test_the_limit_of_open_files_is_raised_or_else_hosts_take_turns(folder, cluster):
    hosts = cluster(6)

    def limited(limit, *arguments):
        wrapper = [*hosts.enter(), "prlimit", f"--nofile={limit}"]
        return sweep(folder, *arguments, cluster=hosts, wrapper=wrapper)

    done = limited("24:1024", "--tests", "barrier")
    assert all(link["state"] == "ok" for link in done.links().values()), done
    turns = [limited("41:41", *QUICK) for _ in range(2)]
    assert [done.pairs_in("ok") for done in turns] == [
        among("n1", "n2", "n3"),
        among("n4", "n5", "n6"),
    ]


@pytest.mark.parametrize(
    "hosts, labels",
    [
        ("myjob.1-worker-[0-1].myjob.1.svc", ["myjob.1-worker-0", "myjob.1-worker-1"]),
        ("a.east.org,a.west.org,B.west.org", ["a.east", "a.west", "b"]),
    ],
)
def test_names_are_cut_where_they_differ(folder, hosts, labels):
    fabric = SimulatedFabric(folder, 2)
    fabric.hosts = hosts
    assert fabric.sweep().pairs_in("ok") == among(*labels)


@pytest.mark.parametrize("length", [58, 63])
def test_long_names_get_short_labels_that_differ(folder, length):
    fabric = SimulatedFabric(folder, 2)
    fabric.hosts = f"{'x' * 30}[1-3]{'y' * (length - 31)}"
    fabric.change(ports=["mlx5_0", "mlx5_1"])
    sources = [{src for src, _ in fabric.sweep().pairs_in("ok")} for _ in range(3)]
    assert len(sources[0]) == 3 and sources[0] == sources[2] != sources[1]


def test_a_fabric_too_large_to_keep_is_refused_at_once(folder):
    fabric = SimulatedFabric(folder, 8192)
    done = fabric.sweep("--ranks-per-host", "4", "--rails", ",".join(f"ib{n}" for n in range(8)))
    assert done.status == 2 and "more than 500000 links" in done.stderr


def test_a_slow_host_takes_no_more_retests_in_a_larger_fabric(folder):
    extra = []
    for count in (12, 40):
        fabric = SimulatedFabric(folder, count)
        healthy = fabric.sweep("--name", f"hosts{count}")
        fabric.change(slow={"n0007": 0.7})
        done = fabric.sweep("--name", f"hosts{count}")
        assert list(done.faults()) == ["n0007"]
        extra.append(done.records[-1]["rounds"] - healthy.records[-1]["rounds"])
    assert extra[0] == extra[1] > 0


def test_a_very_slow_first_link_does_not_stall_the_next(folder, cluster):
    hosts = cluster(2)
    hosts.shape("n1", "n2", 28)
    hosts.shape("n2", "n1", 62)
    done = sweep(folder, "--tests", "pairs", "--repetitions", "10", cluster=hosts)
    assert done.links("pairs")["n2", "n1"]["state"] == "ok"
    # Ten transfers of 22 ms, and perhaps a retest, are far less than a second's worth.
    assert hosts.sent_bytes("n2") < 62e6 / 8


def test_a_slow_link_shows_through_its_slow_host(folder):
    fabric = SimulatedFabric(folder, 12)
    fabric.change(slow={"n0007": 0.7, "n0007>n0002": 0.3})
    assert sorted(fabric.sweep().faults()) == ["n0007", "n0007_to_n0002"]


@pytest.mark.release
def test_what_a_sweep_had_no_time_for_goes_first_in_the_next(folder, cluster):
    hosts = cluster(4)
    arguments = ["--tests", "pairs", "--repetitions", "24", "--timeout", "2"]
    first, second = (sweep(folder, *arguments, cluster=hosts) for _ in range(2))
    left_out = first.pairs_in("skipped")
    # It starts with the round that was cut short, part of which may have been measured.
    assert 2 * len(second.pairs_in("ok") & left_out) > len(second.pairs_in("ok"))


def across_leaves(done):
    return {ends for ends, link in done.links("pairs").items() if "across" in link["class"]}


def test_groups_come_from_a_topology_file_and_differ_by_rail(folder):
    tree = folder / "topology.conf"
    tree.write_bytes(
        b"# Two leaves\r\nswitchname=S0 Nodes=n0001,\\\r\nn0002 # more\r\n"
        b"SwitchName=s1 nodes=n[0003-0009]\r\nSwitchName=top Switches=s[0-1]\r\n"
    )
    tree.chmod(0o644)
    fabric = SimulatedFabric(folder, 3)
    groups = [tree, "ib1:odd=n0001,n0003", "ib1:even=n0002"]
    arguments = ["--rails", "ib0,ib1", *(f"--groups={group}" for group in groups)]
    first, second = (across_leaves(fabric.sweep(*arguments)) for _ in range(2))
    assert first == among("n0001:ib0", "n0003:ib0") | among("n0002:ib0", "n0003:ib0")
    assert second == among("n0001:ib1", "n0002:ib1") | among("n0002:ib1", "n0003:ib1")
    done = fabric.sweep("--groups", folder / "typo.conf")
    assert done.status == 2 and "typo.conf: cannot be read" in done.stderr


def test_a_slow_rail_is_no_reason_to_avoid_any_host(folder, monkeypatch):
    fabric = SimulatedFabric(folder, 4)
    fabric.change(ports=["mlx5_0", "mlx5_1"])
    for _ in range(2):
        fabric.sweep()
    fabric.change(ports=["mlx5_0", "mlx5_1"], slow={"mlx5_1": 0.5})
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("SLURM_JOB_NODELIST", fabric.hosts)
    fabric.sweep()
    done = fabric.sweep()
    assert list(done.faults()) == ["rail_mlx5_1"]
    assert [record["hosts"] for record in done.records if record["kind"] == "exclude"] == [""]


def test_a_library_path_that_is_given_follows_the_launchers_own(folder):
    for name in ("bin", "lib"):
        (folder / name).mkdir()
    (folder / "lib/libmpi.so.40").touch()
    mpirun = folder / "bin/mpirun"
    mpirun.write_text(f'#!/bin/sh\necho "Open MPI"\necho "$LD_LIBRARY_PATH" >{folder}/path\n')
    mpirun.chmod(0o755)
    sweep(folder, "--environment", "LD_LIBRARY_PATH=/opt/nccl/lib", launcher=[mpirun])
    assert (folder / "path").read_text() == f"{folder}/lib:/opt/nccl/lib\n"
