"""What a scan costs the computer.

python benchmarks/scan_cost.py command   the whole 30×30 command, `--help` and the demo
python benchmarks/scan_cost.py growth    time a point, and memory, at 10⁴ and 10⁵ points
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from thzbench.workflows import Runner, scan


def wall_s(*arguments):
    started_s = time.perf_counter()
    program = [sys.executable, "-c", "from thzbench.cli.app import main; main()"]
    subprocess.run([*program, *map(str, arguments)], check=True, capture_output=True)
    return round(time.perf_counter() - started_s, 2)


def command(folder):
    scene = ("--design", "camera-printed", "--object", "mnist:1")
    return {
        "help_s": wall_s("--help"),
        "scan_30x30_s": wall_s("scan", "--bench", "sim", *scene, "-o", folder / "run.h5"),
        "demo_s": wall_s("demo", "-o", folder / "demo"),
    }


def cost(folder, side):
    """Drivers, simulators and run file together, from the first point to the last."""
    marks = []

    def progress(task, done, total):
        if task == "Scanning" and done in (1, total // 2, total):
            marks.append((time.process_time(), psutil.Process().memory_info().rss / 1e6))

    runner = Runner(progress=progress, tell=lambda _: None)
    scan("sim", folder / f"{side}.h5", step_mm=30 / side, width_mm=30, runner=runner)
    return {
        "cpu_ms_per_point": round(1e3 * (marks[-1][0] - marks[0][0]) / side**2, 2),
        "megabytes_at_start_middle_end": [round(megabytes, 1) for _, megabytes in marks],
    }


def growth(folder):
    return {side**2: cost(folder, side) for side in (100, 317)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps({"command": command, "growth": growth}[sys.argv[1]](Path(scratch))))
