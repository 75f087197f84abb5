"""Real NCCL on one GPU, beside nccl-tests: nccl_bench.py ALL_REDUCE_PERF [SECTION...]

ALL_REDUCE_PERF is nccl-tests' program, built with MPICH. Run it as root, with MPS running and
libnccl.so.2 on the library path. The sections are bare, quick, long, shaped, slow, healthy and
signals; a number after a colon, as in slow:3, sets how often one runs.
"""

import contextlib
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Callable

from figures import row, scratch, table
from harness import wait_for
from harness.cluster import COLLECTOR, Cluster
from harness.gpu import STORING_USER, linkprobe
from harness.mpi_sweep import Sweep, sweep

MBIT = 2000
SLOW_SHARE = 0.8
QUICKEST = ["-b", "16M", "-e", "16M", "-n", "3", "-w", "1"]
USUAL = ["-b", "8", "-e", "1G", "-f", "2"]
# nccl-tests would give each rank a GPU of its own, and NCCL refuses two of one host on one GPU.
AS_OWN_HOST = ["sh", "-c", 'NCCL_TESTS_DEVICE=0 NCCL_HOSTID=rank$PMI_RANK exec "$@"', "sh"]
ON_DATA_PORT = {"NCCL_SOCKET_IFNAME": "eth0"}


class ShapedHosts(Cluster):
    """Each host's port is shaped as a whole, both ways, since NCCL talks to two peers at once."""

    def __init__(self, folder: Path, count: int) -> None:
        super().__init__(folder, count)
        for host in self.hosts:
            self.shape_port(host, MBIT)

    def shape_port(self, host: str, mbit: float) -> None:
        bucket = f"root tbf rate {mbit:.0f}mbit burst 128k latency 50ms"
        self.shell(host, f"tc qdisc replace dev eth0 {bucket}")
        self.shell(COLLECTOR, f"tc qdisc replace dev {host}-eth0 {bucket}")

    def _batch(self, host: str, program: str, lines: list[str]) -> None:
        if program != "tc":
            super()._batch(host, program, lines)


def run_ours(folder: Path, *flags: str, hosts: Cluster | None = None, fresh: bool = True) -> Sweep:
    if fresh:
        shutil.rmtree(folder / "state", ignore_errors=True)
    flags = ("--tests", "nccl", "--share-gpus", *flags)
    done = sweep(folder, *flags, cluster=hosts, env=ON_DATA_PORT if hosts else None)
    assert done.status in (0, 1, 3) and bus_bytes_per_second(done), (done, done.records)
    return done


def bus_bytes_per_second(done: Sweep) -> float:
    return done.links("nccl")["all", "all"].get("bytes_per_second", 0)


def nccl_record(done: Sweep) -> dict:
    return next(record for record in done.records if record["kind"] == "nccl")


def with_whole(phases: dict[str, float], seconds: float) -> dict[str, float]:
    return {**phases, "the rest": seconds - sum(phases.values()), "whole process": seconds}


def run_bare(program: Path, ranks: str, size: int) -> dict[str, float]:
    began = time.monotonic()
    output = subprocess.check_output([program, ranks, str(size)], user=STORING_USER, cwd="/")
    return with_whole(json.loads(output), time.monotonic() - began)


def median_milliseconds(runs: list[dict[str, float]], phase: str) -> float:
    return 1e3 * statistics.median(run.get(phase, 0) for run in runs)


def bare(folder: Path, times: int = 7) -> None:
    """The time line of a first sweep, beside a program that runs one collective of its size."""
    program = folder / "nccl_bare"
    source = Path(__file__).with_name("nccl_bare.c")
    subprocess.check_call(["cc", "-O2", "-D_GNU_SOURCE", "-o", program, source, "-ldl"])
    table("ranks", "phase", "a first sweep, ms", "the bare program, ms")
    for ranks in ("2", "4"):
        ours, theirs = [], []
        for _ in range(times):
            done = run_ours(folder, "--ranks-per-host", ranks)
            record = nccl_record(done)
            ours.append(with_whole(record["phase_seconds"], done.seconds))
            theirs.append(run_bare(program, ranks, record["size_bytes"]))
        for phase in ours[0]:
            own, least = median_milliseconds(ours, phase), median_milliseconds(theirs, phase)
            row(ranks, phase, f"{own:.0f}", f"{least:.0f}")
        row(
            ranks, f"difference, at {record['size_bytes'] >> 20} MiB", f"{own / least - 1:+.1%}", ""
        )


def run_peer(launcher: list[str], flags: list[str], **options: object) -> tuple[float, float]:
    """Its seconds, and the bytes a second of its last row, out of place."""
    began = time.monotonic()
    command = [*launcher, *AS_OWN_HOST, sys.argv[1], *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd="/", **options)
    seconds = time.monotonic() - began
    rows = [line.split() for line in done.stdout.splitlines() if line.strip()[:1].isdigit()]
    assert rows, done
    size, microseconds = int(rows[-1][0]), float(rows[-1][5])
    ranks = int(launcher[-1])
    # Its own column has two decimals, which is too few at these rates.
    return seconds, size / microseconds * 1e6 * 2 * (ranks - 1) / ranks


def compare_times(folder: Path, flags: list[str], times: int) -> None:
    table("ranks", "linkprobe, s", f"all_reduce_perf {' '.join(flags)}, s", "times quicker")
    for ranks in ("2", "4"):
        ours = [run_ours(folder, "--ranks-per-host", ranks).seconds for _ in range(max(times, 3))]
        launcher = ["mpiexec.mpich", "-n", ranks]
        theirs = [run_peer(launcher, flags, user=STORING_USER)[0] for _ in range(times)]
        own, peer = statistics.median(ours), statistics.median(theirs)
        row(ranks, f"{own:.2f}", f"{peer:.2f}", f"{peer / own:.2f}")


def quick(folder: Path, times: int = 3) -> None:
    compare_times(folder, QUICKEST, times)


def long(folder: Path, times: int = 1) -> None:
    compare_times(folder, USUAL, times)


def shaped(folder: Path, times: int = 2) -> None:
    table("hosts", "size, MiB", "linkprobe, MB/s", "nccl-tests, MB/s", "difference")
    hosts = ShapedHosts(folder, 4)
    try:
        for _ in range(times):
            done = run_ours(folder, hosts=hosts)
            size = nccl_record(done)["size_bytes"]
            launcher = [*hosts.enter(), *hosts.launcher(), "-hosts", ",".join(hosts.hosts)]
            flags = ["-b", str(size), "-e", str(size)]
            _, theirs = run_peer([*launcher, "-n", "4"], flags, env={**os.environ, **ON_DATA_PORT})
            ours = bus_bytes_per_second(done)
            figures = [f"{ours / 1e6:.1f}", f"{theirs / 1e6:.1f}", f"{ours / theirs - 1:+.1%}"]
            row(4, size / 2**20, *figures)
    finally:
        hosts.close()


def show_sweep(label: object, done: Sweep) -> None:
    pairs = sorted(link.get("bytes_per_second", 0) for link in done.links("nccl_net").values())
    latency = done.links("nccl_latency")["all", "all"].get("seconds", 0)
    rates = [f"{rate / 1e6:.0f}" for rate in (bus_bytes_per_second(done), pairs[0], pairs[-1])]
    blamed = ", ".join(done.faults()) or "none"
    row(label, blamed, done.status, f"{done.seconds:.1f}", *rates, f"{latency * 1e6:.0f}")


SWEEP_HEADINGS = ["blamed", "exit", "s", "MB/s", "worst pair", "best pair", "latency, us"]


def slow(folder: Path, times: int = 10) -> None:
    table("slow host", *SWEEP_HEADINGS)
    hosts = ShapedHosts(folder, 8)
    try:
        for attempt in range(times):
            host = hosts.hosts[attempt % len(hosts.hosts)]
            hosts.shape_port(host, MBIT * SLOW_SHARE)
            show_sweep(host, run_ours(folder, hosts=hosts))
            hosts.shape_port(host, MBIT)
    finally:
        hosts.close()


def healthy(folder: Path, times: int = 30) -> None:
    table("sweep", *SWEEP_HEADINGS)
    hosts = ShapedHosts(folder, 8)
    try:
        for number in range(1, times + 1):
            show_sweep(number, run_ours(folder, hosts=hosts, fresh=number == 1))
    finally:
        hosts.close()


def children(pid: int) -> list[int]:
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(path.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(path.parent.name))
    return sorted(found)


def has_connected(rank: int) -> bool:
    with contextlib.suppress(OSError):
        for path in Path(f"/proc/{rank}/fd").iterdir():
            if "nccl-log" in os.readlink(path):
                return b"Connected all" in path.read_bytes()
    return False


def is_alive(pid: int) -> bool:
    with contextlib.suppress(OSError):
        return " Z " not in Path(f"/proc/{pid}/stat").read_text()
    return False


def sweep_unless_busy(folder: Path) -> Sweep | None:
    done = sweep(folder, "--tests", "nccl", "--share-gpus", "--ranks-per-host", "2")
    return None if "runs a job" in done.links("nccl")["all", "all"].get("reason", "") else done


def disturb_a_sweep(folder: Path, label: str, disturb: Callable[[int, int], None]) -> Sweep:
    """Calls `disturb` with the agent and a rank while they measure. Returns the next sweep."""
    files_before = set(Path("/dev/shm").glob("nccl-*"))
    flags = ["--ranks-per-host", "2", "--size", "128MiB", "--repetitions", "20", "--timeout", "25"]
    running = Sweep(folder, "--tests", "nccl", "--share-gpus", *flags)
    (agent,) = wait_for(lambda: children(running.process.pid), "the agent")
    wait_for(lambda: sum(map(has_connected, children(agent))) == 2, "the ranks to connect")
    ranks = children(agent)
    time.sleep(0.1)
    disturb(agent, ranks[-1])
    done = running.wait()
    wait_for(lambda: not any(map(is_alive, [agent, *ranks])), "all to end", seconds=5)
    files = set(Path("/dev/shm").glob("nccl-*")) - files_before
    after = wait_for(lambda: sweep_unless_busy(folder), "MPS to drop the dead ranks", seconds=10)
    row(label, done.status, f"{done.seconds:.1f}", after.status)
    assert {done.status, after.status} <= {0, 3} and not files, (done, after, files)
    return after


def pause_briefly(folder: Path) -> None:
    for verb in ("pause", "resume"):
        linkprobe(verb, "--state-dir", folder / "state").check_returncode()


def signals(folder: Path, times: int = 1) -> None:
    """None may be a fault. Only a kill may spoil MPS for the next sweep, by leaving kernels."""
    gentle = {
        "a pause": lambda agent, rank: pause_briefly(folder),
        "a rank is stopped": lambda agent, rank: os.kill(rank, signal.SIGSTOP),
        "the agent is stopped": lambda agent, rank: os.kill(agent, signal.SIGSTOP),
    }
    kills = {
        "a rank is killed": lambda agent, rank: os.kill(rank, signal.SIGKILL),
        "the agent is killed": lambda agent, rank: os.kill(agent, signal.SIGKILL),
    }
    table("while it measures", "exit", "s", "exit of the next sweep")
    for _ in range(times):
        for label, disturb in {**gentle, **kills}.items():
            after = disturb_a_sweep(folder, label, disturb)
            assert after.status == 0 or label in kills, after


def main() -> None:
    sections: dict[str, Callable[..., None]] = {
        section.__name__: section for section in (bare, quick, long, shaped, slow, healthy, signals)
    }
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for word in sys.argv[2:] or sections:
        name, *times = word.split(":")
        with scratch() as folder:
            sections[name](folder, *map(int, times))
        print()


if __name__ == "__main__":
    main()
