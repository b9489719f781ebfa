"""Time evofarm's trainer and its baselines on one core, over sets of networks.

Each network's result is kept in the results folder as it comes, so a stopped run can go on.
Delete a trainer's files to time it again.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import msgspec

from evo_shared.protocol.architecture import Architecture
from evo_shared.protocol.description import Shape

HERE = Path(__file__).parent
MNIST, TRAINING_IMAGES, VALIDATION_IMAGES = Shape(28, 28, 1, 10), 25_000, 10_000
LEARNED = 0.1  # errors are compared where the baseline gets below this
# What each library would find on a CPU that has AVX2 and no more.
AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "NUMBA_CPU_NAME": "haswell",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}
# The networks' file and the data's folder follow each command.
COMMANDS = {
    "evofarm": [
        *(Path(sys.executable).with_name("evo-coord"), "train", "--json", "--dataset", "mnist"),
        *(
            "--device",
            "cpu",
            "--workers",
            "1",
            "--metric",
            "error",
            "--fraction",
            "0.5",
            "--data-dir",
        ),
    ],
    "baseline": [sys.executable, HERE / "baselines/plain_trainer.py", "--data"],
    "compiled": [sys.executable, HERE / "trainer_compiled.py", "--data"],
}
Results = list[dict[str, Any]]


def measure(trainer: str, networks: Path, options: argparse.Namespace) -> Results:
    variant = "-avx2" * options.avx2 + f"-seed{options.seed}" * bool(options.seed)
    kept = options.results / f"{networks.stem}.{trainer}{variant}.{options.epochs}.jsonl"
    kept.touch()
    if left := networks.read_text().splitlines()[len(kept.read_text().splitlines()) :]:
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file, kept.open("a") as output:
            print(*left, sep="\n", file=file, flush=True)
            budget = "--epochs", str(options.epochs), "--seed", str(options.seed)
            command = [*COMMANDS[trainer], options.data, *budget, file.name]
            subprocess.run(command, stdout=output, check=True)
    return [json.loads(line) for line in kept.read_text().splitlines()]


def report(networks: Path, results: dict[str, Results], epochs: int, peak: float) -> None:
    architectures = msgspec.json.Decoder(Architecture).decode_lines(networks.read_bytes())
    print(f"\n{networks.stem}, {epochs} epoch(s): seconds and validation error")
    print("".join(f"{trainer:>18}" for trainer in results))
    for architecture, *row in zip(architectures, *results.values(), strict=True):
        cells = (f"{result['seconds']:10.2f}{error(result):8.2%}" for result in row)
        print(*cells, "  ", architecture.describe(), sep="")

    # A training step is counted as three forward passes, whatever a trainer manages to skip.
    passes = 3 * epochs * TRAINING_IMAGES + VALIDATION_IMAGES
    work = passes * sum(architecture.cost(MNIST).flops for architecture in architectures)
    for trainer, rows in results.items():
        seconds = [row["seconds"] for row in rows]
        print(
            f"{trainer}: {sum(seconds):.1f} s, geometric mean "
            f"{statistics.geometric_mean(seconds):.2f} s, {work / sum(seconds) / 1e9:.0f} nominal "
            f"GFLOP/s, {work / sum(seconds) / peak:.0%} of the core's {peak / 1e9:.0f}"
        )
        if trainer != "evofarm" and "evofarm" in results:
            compare(results["evofarm"], rows)


def compare(ours: Results, theirs: Results) -> None:
    pairs = list(zip(ours, theirs, strict=True))
    speeds = [b["seconds"] / a["seconds"] for a, b in pairs]
    total = sum(b["seconds"] for b in theirs) / sum(a["seconds"] for a in ours)
    print(
        f"  evofarm is {total:.1f}x as fast in total, {statistics.geometric_mean(speeds):.1f}x in "
        f"the geometric mean, and {min(speeds):.1f}x at worst"
    )
    if ratios := {
        n: error(a) / error(b) for n, (a, b) in enumerate(pairs, 1) if error(b) < LEARNED
    }:
        print(
            f"  median ratio of errors {statistics.median(ratios.values()):.3f} over {len(ratios)} "
            f"networks; 1.5 or more on lines {[n for n, ratio in ratios.items() if ratio >= 1.5]}"
        )


def error(result: dict[str, Any]) -> float:
    return 1.0 if result.get("error") is None else float(result["error"])


def main() -> None:
    sets = [HERE / f"networks/{name}.jsonl" for name in ("random24", "fresh24", "late")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", type=Path, nargs="*", default=sets)
    parser.add_argument("--data", type=Path, required=True, help="folder of MNIST's IDX .gz files")
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--trainers", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--avx2", action="store_true", help="keep every trainer to AVX2")
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ.update(AVX2 if options.avx2 else {})
    peak = float(subprocess.check_output([sys.executable, HERE / "trainer_peak.py"]))
    for networks in options.networks:
        results = {trainer: measure(trainer, networks, options) for trainer in options.trainers}
        report(networks, results, options.epochs, peak)


if __name__ == "__main__":
    main()
