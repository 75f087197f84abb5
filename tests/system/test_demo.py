"""The README's first command."""

import os
import re
import signal
import subprocess
from pathlib import Path

from harness import SOURCE


def test_it_shows_measurements_until_interrupted_and_leaves_nothing(folder):
    scratch = folder / "scratch"
    scratch.mkdir(mode=0o755)
    wanted = ["gpu_p2p write, GB/s", "mpi_ring pairs, GB/s", "mpi_ring ring_latency, us"]
    wanted += ["SIMULATED coolant unit and meter", "98.5 L/min", "41400.0 W"]
    if not list(Path("/dev").glob("nvidia[0-9]*")):
        wanted += ["SIMULATED GPUs", "FAILURE gpu2: host to GPU 13."]
    with subprocess.Popen(
        ["timeout", "--foreground", "400", SOURCE / "contrib/quickstart/demo"],
        env={**os.environ, "TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as demo:
        shown = ""
        while not all(text in shown for text in wanted) and (line := demo.stdout.readline()):
            shown += line
        os.killpg(demo.pid, signal.SIGINT)
        assert demo.wait(20) == 0 and all(text in shown for text in wanted), shown[-3000:]
    assert not re.search(r"^ *all +0$", shown, re.M), "a barrier takes some time"
    assert not list(scratch.iterdir())
