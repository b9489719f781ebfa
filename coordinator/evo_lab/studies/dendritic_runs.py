"""One run of the dendritic study: a method on one split of one task."""

from functools import cache
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from sklearn import metrics

from evo_lab.dendritic.neuron import Numbers, whole_neuron
from evo_lab.dendritic.objective import Objective
from evo_lab.dendritic.scores import baselines
from evo_lab.dendritic.settings import Budget, Hyperparameters
from evo_lab.dendritic.tasks import TASKS, TaskData
from evo_lab.dendritic.training import make_trainer, train
from evo_lab.studies.results import Curve, RunResult, thinned
from evo_lab.studies.running import run_seed
from evo_shared.record import Record

BASELINES = ("linear or logistic", "gradient boosting")


class Runner(Record, frozen=True):
    """Runs of the same number have the same split and the same first generation."""

    folder: Path | None
    hyper: Hyperparameters
    budget: Budget

    def __call__(self, task: str, method: str, number: int) -> RunResult:
        rows, seed = _rows(task, self.folder), run_seed(self.budget.seed, number)
        if method in BASELINES:
            # A task with one split needs one fit.
            return _baselines(task, self.folder, 0 if rows.train else seed)[method]
        split = rows.split(seed)
        objective = Objective(self.hyper, split.inputs, split.targets)
        point, progress = train(
            objective, make_trainer(method, {}), replace(self.budget, seed=seed)
        )
        neuron = whole_neuron(self.hyper, point)
        run = _tested(task, split.test_targets, neuron.output(split.test_inputs))
        return RunResult(
            {"training MSE": progress[-1][1]} | run.figures,
            {"convergence": thinned(progress, self.budget.evaluations)} | run.curves,
        )


@cache
def _rows(task: str, folder: Path | None) -> TaskData:
    rows = TASKS[task].load(folder)
    assert rows is not None
    return rows


@cache
def _baselines(task: str, folder: Path | None, seed: int) -> dict[str, RunResult]:
    split, classifies = _rows(task, folder).split(seed), TASKS[task].classifies
    found = baselines(split.inputs, split.targets, split.test_inputs, classifies)
    return {
        name: _tested(task, split.test_targets, outputs[:, 1] if classifies else outputs)
        for name, outputs in zip(BASELINES, found.values(), strict=True)
    }


def _tested(task: str, targets: Numbers, outputs: Numbers) -> RunResult:
    figures = {"test MSE": float(np.mean((outputs - targets) ** 2))}
    if not TASKS[task].classifies:
        return RunResult(figures)
    false, true, _ = metrics.roc_curve(targets, outputs)
    figures["test AUC"] = float(metrics.auc(false, true))
    figures["test accuracy"] = float(np.mean((outputs >= 0.5) == targets))
    # Curves are kept as steps, so the slopes that tied outputs give are sampled.
    across = np.linspace(0, 1, 100)[1:]
    roc: Curve = [
        (0, 0),
        *zip(across.tolist(), np.interp(across, false, true).tolist(), strict=True),
    ]
    return RunResult(figures, {"ROC": roc})
