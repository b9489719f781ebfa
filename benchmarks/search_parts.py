"""What the starting networks, racing and each algorithm earn, at equal cost on one trainer.

python -m benchmarks.search_parts --results DIR [--seeds 0 1 2 3 4] [--only NAME...]

The task is small: Fashion-MNIST at 14x14, of whose 10,000 training images a candidate sees 2,500.
Cost is CPU time in the trainer. The search's best network is then trained on all 10,000 and scored
on 5,000 other images of the validation split. No test image is read.
"""

import argparse
import json
import statistics
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks.pictures import FASHION
from evo_coordinator.data import load_dataset
from evo_coordinator.farm.base import Delivery, FarmState
from evo_coordinator.run.coordinator import Coordinator, Services
from evo_coordinator.run.creating import create_run
from evo_coordinator.run.search import search
from evo_coordinator.store.folder import RunFolder
from evo_coordinator.store.records import FarmChoice
from evo_worker.training.trainer import TorchTrainer
from evofarm.data import read_data
from evofarm.options import Options
from evofarm.wiring import request_of

BUDGET_SECONDS = 20
BUDGETS = np.geomspace(1.7e-5, 4.5e-5, 6).tolist()  # fixed, so that no clock decides them
SETTINGS = {"starts alone": {"algorithm": "random", "population": 4, "generations": 0}}
for name in ("ga", "tpe", "random", "mbo", "mbo-abcfe"):
    SETTINGS[name] = {"algorithm": name}
    SETTINGS[f"{name}, no starts"] = {"algorithm": name, "starts": False}
for name in ("ga", "tpe", "random"):
    SETTINGS[f"{name}, no racing"] = {"algorithm": name, "racing": False}


class Spent(Exception):
    pass


class InlineFarm:
    """Trains in this process, and notes the best network at each cost."""

    def __init__(self, train):
        self.state, self._train, self._jobs = FarmState(slots=1), train, []
        self.spent, self.trials, self.records = 0.0, 0, []

    def kinds(self):
        return set()

    def room(self):
        return 1 - len(self._jobs)

    def submit(self, job, **_):
        self._jobs.append(job)

    def collect(self, _):
        job = self._jobs.pop()
        trained, seconds = self._train(job)
        self.spent += seconds
        if self.spent > BUDGET_SECONDS:
            raise Spent
        self.trials += 1
        if trained.outcome.error is not None:
            self.records.append((trained.outcome.error, self.spent, job.architecture))
        return [Delivery(job.id, "inline", trained)]

    def cancel(self):
        self._jobs.clear()

    def best(self, share):
        within = (record for record in self.records if record[1] <= share * BUDGET_SECONDS)
        return min(within, key=lambda record: record[:2])


def small_fashion(file):
    dataset = load_dataset("fashion-mnist", data_dir=FASHION).dataset
    train, validation = (
        (
            split.images[:10_000].reshape(-1, 14, 2, 14, 2).mean((2, 4)).round().astype("u1"),
            split.labels[:10_000],
        )
        for split in (dataset.train, dataset.validation)
    )
    arrays = {"x_train": train[0], "y_train": train[1]}
    for name, half in ("val", slice(5000)), ("test", slice(5000, None)):
        arrays |= {f"x_{name}": validation[0][half], f"y_{name}": validation[1][half]}
    np.savez(file, **arrays)


def measure(name, seed, data, trainer, folder):
    usual = {"preset": "fast", "fraction": 0.25, "patience": 0, "seed": seed}
    options = Options(dataset=data, **usual, **SETTINGS[name])
    request, farm_choice = request_of(options), FarmChoice(None, 1, "cpu", 1, None)
    folder.mkdir(parents=True)
    loaded = read_data(options, request)
    create_run(RunFolder(folder), request, request.plan_search(), loaded, farm_choice)
    with RunFolder(folder).open() as run:
        run.state.cost_budgets = BUDGETS[-1:] * 6 if name == "starts alone" else BUDGETS
        farm = InlineFarm(lambda job: trainer(job, run.folder.dataset_file))
        with suppress(Spent):
            search(Coordinator(run, Services(lambda *_: farm, farm_choice, []), time.monotonic()))
        (half, *_), (whole, _, network) = farm.best(0.5), farm.best(1)
        final = replace(run.settings.recipe.final_job(network, 8, 1), weights=False)
        held_out = trainer(final, run.folder.dataset_file)[0].outcome.test_error
    row = {"half": half, "whole": whole, "held_out": held_out, "trials": farm.trials}
    return row | {"setting": name, "seed": seed, "network": network.describe()}


def print_table(rows):
    print("| Search | Trials | At half the cost | At the whole | Each seed | Retrained |")
    for name in SETTINGS:
        if own := sorted((row for row in rows if row["setting"] == name), key=lambda r: r["seed"]):
            half, whole, held_out, trials = (
                statistics.mean(row[key] for row in own)
                for key in ("half", "whole", "held_out", "trials")
            )
            seeds = ", ".join(f"{100 * row['whole']:.1f}" for row in own)
            print(
                f"| {name} | {trials:.0f} | {100 * half:.2f} | {100 * whole:.2f} | "
                f"{seeds} | {100 * held_out:.2f} |"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, required=True, help="finished runs are kept here")
    parser.add_argument("--seeds", type=int, nargs="*", default=range(5))
    parser.add_argument("--only", nargs="+", default=SETTINGS)
    args = parser.parse_args()
    args.results.mkdir(parents=True, exist_ok=True)
    torch_trainer, files = TorchTrainer("cpu"), {}

    @cache  # searches of one seed share jobs; each is still charged for them
    def timed(job):
        began = time.process_time()
        trained = torch_trainer.train(job, files[job.dataset], lambda: None)
        return trained, time.process_time() - began

    def trainer(job, file):
        files.setdefault(job.dataset, str(file))
        return timed(job)

    with tempfile.TemporaryDirectory() as scratch:
        small_fashion(data := Path(scratch, "small.npz"))
        for seed in args.seeds:
            for name in args.only:
                if not (result := args.results / f"{name} {seed}.json").exists():
                    row = measure(name, seed, data, trainer, Path(scratch, result.stem))
                    result.write_text(json.dumps(row))
    print_table([json.loads(file.read_text()) for file in args.results.glob("*.json")])


if __name__ == "__main__":
    main()
