"""Kill a scan at seeded random moments, resume it each time, and check that nothing was lost.

python benchmarks/kills.py [--kills 50]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
from thzbench.workflows import info, resume

# Prints each point once the runner has acknowledged it.
CHILD = """
import json, pathlib, sys
from thzbench.workflows import Runner, resume, scan

def emit(topic, point):
    if topic == "results":
        print(json.dumps([point["row"], point["column"], point["R (V)"]]), flush=True)

path, runner = pathlib.Path(sys.argv[1]), Runner(emit=emit, tell=lambda _: None)
print("[]", flush=True)
if path.exists():
    resume(path, runner=runner)
else:
    scan("sim", path, object="mnist:1", step_mm=float(sys.argv[2]), runner=runner)
"""


def kill_once(path, step_mm, random, acknowledged, end=subprocess.Popen.kill):
    """Start or resume the scan, end it at a random moment, and return its exit status."""
    arguments = [sys.executable, "-c", CHILD, str(path), str(step_mm)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        # Waiting for no point puts the kill into connecting, creating the file or homing.
        points = 0 if random.random() < 0.2 else random.integers(1, 12)
        lines = [child.stdout.readline() for _ in range(1 + points)]
        time.sleep(random.uniform(0, 0.02 if points else 0.5))
        end(child)
        lines += child.stdout.readlines()
    for line in lines[1:]:
        if line.endswith(b"\n"):
            row, column, reading_v = json.loads(line)
            assert (row, column) not in acknowledged, "a finished point was measured again"
            acknowledged[row, column] = reading_v
    return child.returncode


def check_whole(path, acknowledged):
    """Read every dataset with plain h5py, and find each acknowledged point unchanged."""
    with h5py.File(path, "r") as file:
        names = []
        file.visit(names.append)
        for name in names:
            if isinstance(file[name], h5py.Dataset):
                file[name][()]
        done, readings_v = file["entry/data/done"][()], file["entry/data/R"][()]
    assert np.isfinite(readings_v[done == 1]).all(), "a point is marked done without its data"
    for point, reading_v in acknowledged.items():
        assert done[point], f"{point} was lost"
        assert readings_v[point] == reading_v, f"{point} has changed"


def survive(folder, kills, step_mm, seed=0):
    random, acknowledged, path = np.random.default_rng(seed), {}, folder / "run.h5"
    for _ in range(kills):
        assert kill_once(path, step_mm, random, acknowledged) != 0, "it ended before the kill"
        if path.exists():
            check_whole(path, acknowledged)
            assert info(path).status == "interrupted"
    run = resume(path)
    check_whole(path, acknowledged)
    return {"kills": kills, "points_checked": len(acknowledged), "status": run.status}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(survive(Path(scratch), parser.parse_args().kills, step_mm=0.9)))
