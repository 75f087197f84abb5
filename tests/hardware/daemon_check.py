"""gpu_p2p with NCCL under collectd on a real, healthy GPU, with Hits 1: no sweep may find a fault.

daemon_check.py PREFIX [SWEEPS]
It makes SWEEPS (300), and then runs `status` and `check`. Run it as root, with MPS running and
libnccl.so.2 on the library path. COLLECTD_CONFIG_HEAD may hold lines for a collectd that was moved.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gpu_tools import Suite

CONFIG = """Hostname "n1"
BaseDir "{folder}"
Interval 0.5
{head}
LoadPlugin logfile
<Plugin logfile>
  File "{folder}/log"
  LogLevel notice
</Plugin>
LoadPlugin csv
<Plugin csv>
  DataDir "{folder}/csv"
</Plugin>
PluginDir "{prefix}/lib/collectd"
LoadPlugin gpu_p2p
<Plugin gpu_p2p>
  <Probe "default">
    Tests "write" "bidir" "latency" "nccl"
    ShareGpus true
    Hits 1
    SweepInterval 0.2
    User "root"
    StateDir "{folder}/state"
    Environment {variables}
  </Probe>
</Plugin>
"""


def linkprobe(suite: Suite, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [suite.linkprobe, *arguments, *suite.state, "--user", "root"]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def sweeps_learned(suite: Suite) -> dict[str, int]:
    records = map(json.loads, linkprobe(suite, "baseline", "--json").stdout.splitlines())
    return {f"{r['src']} to {r['dst']} {r['test']}": r["sweeps"] for r in records}


def sweep_under_collectd(suite: Suite, folder: str, count: int) -> None:
    names = [name for name in os.environ if name.startswith(("LD_LIBRARY_PATH", "CUDA_MPS_"))]
    config = CONFIG.format(
        folder=folder,
        prefix=suite.prefix,
        head=os.environ.get("COLLECTD_CONFIG_HEAD", ""),
        variables=" ".join(f'"{name}={os.environ[name]}"' for name in names),
    )
    Path(folder, "collectd.conf").write_text(config)
    Path(folder, "log").touch()
    began = time.monotonic()
    with subprocess.Popen(["collectd", "-f", "-C", f"{folder}/collectd.conf"]) as daemon:
        while time.monotonic() - began < 30 + 1.8 * count and daemon.poll() is None:
            time.sleep(3)
            if max(sweeps_learned(suite).values(), default=0) >= count:
                break
        daemon.terminate()
    print(f"in {time.monotonic() - began:.0f} s, sweeps that counted:", sweeps_learned(suite))


def print_ranges(folder: str) -> None:
    for path in sorted(Path(folder, "csv/n1").glob("*/link_bandwidth-*")):
        rates = [float(line.split(",")[1]) / 1e9 for line in path.read_text().splitlines()[1:]]
        print(f"{path.parent.name} {path.name[:-11]}: {min(rates):.2f} to {max(rates):.2f} GB/s")


def main() -> None:
    count = int(sys.argv[2]) if sys.argv[2:] else 300
    with tempfile.TemporaryDirectory() as folder:
        suite = Suite(sys.argv[1], folder)
        sweep_under_collectd(suite, folder, count)
        print_ranges(folder)
        log = Path(folder, "log").read_text()
        status = linkprobe(suite, "status")
        check = linkprobe(suite, "check", "--set", "ShareGpus")
        print(log, status.stdout, status.stderr, check.stdout, check.stderr, sep="\n")
        learned = sweeps_learned(suite)
        assert max(learned.values()) >= count and learned["all to all nccl"] > count / 2
        assert "FAILURE" not in log and (status.returncode, check.returncode) == (0, 0)
    print("passed")


main()
