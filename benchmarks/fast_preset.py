"""Figures of finished runs of the fast preset.

python -m benchmarks.fast_preset RUN... [--optuna FILE]

FILE is what benchmarks/baselines/optuna_search.py printed for the same data.
"""

import argparse
import heapq
import json
from itertools import groupby
from pathlib import Path

from evo_coordinator.status import read_status
from evo_coordinator.store.folder import RunFolder

WORKERS = (2, 8, 48)


def simulated_share(trials, shape, workers):
    """The search's real durations, sent as the dispatcher sends them, a generation at a time."""
    wall = 0.0
    for _, batch in groupby(trials, lambda trial: trial.generation):
        ends = [0.0] * workers
        for trial in sorted(batch, key=lambda t: -t.architecture.image_seconds(shape)):
            heapq.heapreplace(ends, ends[0] + trial.outcome.seconds)
        wall += max(ends)
    return sum(trial.outcome.seconds for trial in trials) / (workers * wall)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--optuna", type=Path)
    args = parser.parse_args()
    if args.optuna:
        rows = map(json.loads, args.optuna.read_text().splitlines())
        bar, reached = min((row["error"], row["elapsed"]) for row in rows)
        print(f"Optuna's best: {bar:.2%} after {reached:.0f} s")
    for path in args.runs:
        with RunFolder(path).open() as run:
            status, shape = read_status(run), run.settings.recipe.data.shape
            trials, finals = run.ledger.trials("search"), run.ledger.trials("final")
        print(f"{path}: {status.elapsed:.0f} s, {status.trials_by_status}")
        if winner := status.winner:
            print(f"  {winner.architecture.describe()}")
            print(
                f"  test error {winner.test_error_mean:.3%}: "
                f"{winner.repeats} seeds, {winner.epochs} epochs"
            )
        workers = len({trial.worker for trial in trials if trial.worker})
        busy = status.training_seconds / workers / status.elapsed
        print(f"  busy with trainings that were kept: {busy:.1%}")
        shares = (f"{count}: {simulated_share(trials, shape, count):.0%}" for count in WORKERS)
        print("  the search on simulated workers,", ", ".join(shares))
        if args.optuna:
            matches = [
                t for t in trials + finals if t.outcome.status == "ok" and t.outcome.error <= bar
            ]
            first = min(matches, key=lambda trial: trial.elapsed)
            print(
                f"  matched Optuna after {first.elapsed:.1f} s, in the {first.stage} stage: "
                f"{900 / first.elapsed:.0f} times sooner than its 900 s, "
                f"{reached / first.elapsed:.0f} times sooner than its best trial"
            )


if __name__ == "__main__":
    main()
