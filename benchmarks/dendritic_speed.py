"""The dendritic neuron's speed, in CPU seconds of one core.

python -m benchmarks.dendritic_speed heart DATA_DIR NIAPY_PYTHON MEALPY_PYTHON
python -m benchmarks.dendritic_speed rows
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from benchmarks import dendritic_rival

FIT_IN_PYTHON = """
import sys, time, numpy as np, evofarm
table = np.load(sys.argv[1])
evofarm.DendriticClassifier(generations=1).fit(table[:99, :-1], table[:99, -1])
model = evofarm.DendriticClassifier(random_state=0, polish=int(sys.argv[2]))
began = time.process_time()
model.fit(table[:, :-1], table[:, -1])
print(time.process_time() - began)
"""


@click.group()
def main():
    os.environ["OMP_NUM_THREADS"] = "1"


def timed(function, *arguments):
    began = time.process_time()
    found = function(*arguments)
    return time.process_time() - began, found


@main.command()
@click.argument("data_dir", type=Path)
@click.argument("pythons", nargs=2)
@click.option("--runs", default=5)
def heart(data_dir, pythons, runs):
    """One run of the paper's protocol, in turn with each library's."""
    import evofarm
    from evo_coordinator.dendritic.objective import Objective
    from evo_coordinator.dendritic.settings import Anatomy, Budget
    from evo_coordinator.dendritic.tasks import TASKS
    from evo_coordinator.dendritic.training import make_trainer, train

    def ours(algorithm, split, seed):
        objective = Objective(Anatomy(), split.inputs, split.targets)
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
    assert np.isclose(theirs, Objective(Anatomy(), split.inputs, split.targets)(point)[0], 1e-4)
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


def measured(*command):
    """Its output, CPU seconds and peak megabytes."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


@main.command()
@click.argument("sizes", type=int, nargs=-1)
def rows(sizes):
    """Two classes and ten columns, through Python and through the whole command."""
    from sklearn.datasets import make_classification

    program = Path(sys.executable).with_name("evo-coord")
    for size in sizes or (10_000, 30_000, 100_000):
        table = np.column_stack(make_classification(size, 10, n_informative=5, random_state=0))
        with tempfile.TemporaryDirectory() as name:
            array, text, model = (Path(name, file) for file in ("a.npy", "a.csv", "a.json"))
            np.save(array, table)
            np.savetxt(text, table, "%.6g", ",")
            line = f"{size:7,} rows"
            for polish in ("0", "1000"):
                seconds, _, peak = measured(sys.executable, "-c", FIT_IN_PYTHON, array, polish)
                line += f"; fit(), polish={polish} {float(seconds):.1f} s, {peak:.0f} MB"
            for command in (
                ("fit", text, "--target", "last", "--out", model),
                ("predict", model, text),
            ):
                _, seconds, peak = measured(program, "dnm", *command)
                line += f"; dnm {command[0]} {seconds:.1f} s, {peak:.0f} MB"
        print(line, flush=True)


if __name__ == "__main__":
    main()
