"""Times `evo-coord report`, imports included, on ledgers of made-up trials.

python -m benchmarks.report_speed [--trials 100 10000] [--repeats 5]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.report.runs import add_finals, add_search, new_run, random_outcomes

LIMIT_SECONDS = 10


def measure(trials: int, repeats: int) -> float:
    """With the published final stage: 20 finalists, 20 seeds and 10,000 test images."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = new_run(Path(temporary, "run"), list("0123456789"), public=True, per_class=1000)
        add_search(folder, random_outcomes(trials), population=50)
        add_finals(folder, np.random.default_rng(0).integers(40, 120, (20, 20)).tolist())
        command = [Path(sys.executable).with_name("evo-coord"), "report", folder.path]
        seconds, cpu_before = [], os.times()
        for _ in range(repeats):
            began = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            seconds.append(time.perf_counter() - began)
        cpu = sum(os.times()[2:4]) - sum(cpu_before[2:4])  # of children
        print(
            f"{trials:,} trials: median {statistics.median(seconds):.2f} s "
            f"({min(seconds):.2f} to {max(seconds):.2f}), {cpu / repeats:.2f} s of CPU, "
            f"{folder.report_file.stat().st_size / 1e6:.2f} MB"
        )
        return max(seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, nargs="+", default=[100, 10_000])
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if max(measure(trials, arguments.repeats) for trials in arguments.trials) > LIMIT_SECONDS:
        sys.exit(f"a report took over {LIMIT_SECONDS} s")
