"""The dendritic neuron's speed, in CPU seconds of one core.

python -m benchmarks.dendritic_speed DATA_DIR NIAPY_PYTHON MEALPY_PYTHON
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from benchmarks import dendritic_rival


def timed(function, *arguments):
    began = time.process_time()
    found = function(*arguments)
    return time.process_time() - began, found


@click.command()
@click.argument("data_dir", type=Path)
@click.argument("pythons", nargs=2)
@click.option("--runs", default=5)
def heart(data_dir, pythons, runs):
    """One run of the paper's protocol, in turn with each library's."""
    import evofarm
    from evo_lab.dendritic.objective import Objective
    from evo_lab.dendritic.settings import Budget, Hyperparameters
    from evo_lab.dendritic.tasks import TASKS
    from evo_lab.dendritic.training import make_trainer, train

    def ours(algorithm, split, seed):
        objective = Objective(Hyperparameters(), split.inputs, split.targets)
        return train(objective, make_trainer(algorithm, {}), Budget(seed=seed)).progress[-1][1]

    def classifier(split, seed):
        model = evofarm.DendriticClassifier(random_state=seed).fit(split.inputs, split.targets)
        return np.mean((model.predict_proba(split.inputs)[:, 1] - split.targets) ** 2)

    rows, results = TASKS["heart"].load(data_dir), {}
    split = rows.split(0)
    print(
        f"First run, which loads or compiles the kernel: {timed(ours, 'dsnde', split, 0)[0]:.2f} s"
    )
    classifier(split, 0)
    point = np.random.default_rng(0).uniform(-0.2, 0.2, 200) - np.repeat([0, 0.5], 100)
    theirs = dendritic_rival.make_loss(split.inputs, split.targets)(point)
    assert np.isclose(
        theirs, Objective(Hyperparameters(), split.inputs, split.targets)(point)[0], 1e-4
    )
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        for seed in range(runs):
            split = rows.split(seed)
            np.savez(file.name, split.inputs, split.targets)
            for name in ("dsnde", "de"):
                results.setdefault(name, []).append(timed(ours, name, split, seed))
            results.setdefault("classifier", []).append(timed(classifier, split, seed))
            for name, python in zip(("niapy", "mealpy"), pythons, strict=True):
                command = python, dendritic_rival.__file__, name, file.name, str(seed)
                results.setdefault(name, []).append(json.loads(subprocess.check_output(command)))
    base = np.median(results["dsnde"], axis=0)[0]
    for name, found in results.items():
        seconds, loss = np.median(found, axis=0)
        print(f"{name:10} {seconds:.3f} s  {seconds / base:5.1f} x  training MSE {loss:.4f}")


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    heart()
