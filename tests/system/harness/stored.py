"""State folders that earlier releases wrote."""

import gzip
import shutil

from harness.gpu import STORING_USER, Sweep


def unzipped(path):
    return gzip.decompress(path.read_bytes()).decode()


def unpack(source, state_dir):
    state_dir.mkdir(mode=0o700)
    for packed in source.iterdir():
        # A pause's end is in its name; it is put off so that no test ages.
        path = state_dir / packed.stem.replace("pause.job42.1", "pause.job42.9")
        path.write_text(unzipped(packed))
    for path in [state_dir, *state_dir.iterdir()] if STORING_USER else []:
        shutil.chown(path, STORING_USER)


def since(records, kind="fault"):
    return {record["blame"]: record["since"] for record in records if record["kind"] == kind}


def baselines(text):
    records = Sweep(0, text, "").of_kind("baseline")
    return {(r["src"], r["dst"], r["test"]): (r["baseline"], r["accepted"]) for r in records}
