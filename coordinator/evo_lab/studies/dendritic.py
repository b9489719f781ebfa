"""The dendritic paper's study: which algorithm trains the neuron best, on its 14 tasks."""

import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import asdict

from evo_coordinator.report.charts import Axis, count_tick
from evo_coordinator.report.tables import Column, Table
from evo_coordinator.words import counted
from evo_lab.dendritic.inputs import Notify
from evo_lab.dendritic.settings import Budget, Hyperparameters
from evo_lab.dendritic.tasks import TASKS, TaskData
from evo_lab.dendritic.training import make_trainer, require_room
from evo_lab.studies.comparison import compare
from evo_lab.studies.dendritic_runs import BASELINES, Runner
from evo_lab.studies.findings import Chart, Findings, Section, publish
from evo_lab.studies.plots import boxes, median_curves
from evo_lab.studies.results import Results, samples_of
from evo_lab.studies.running import run_study, study_pool
from evo_shared.checking import unknown
from evo_shared.errors import InputError


def study(
    out: Path,
    runner: Runner,
    tasks: Sequence[str],
    algorithms: Sequence[str],
    runs: int,
    workers: int | None,
    notify: Notify,
) -> Findings:
    """The first algorithm is compared with the others. No tasks means all."""
    if runner.folder is not None and not runner.folder.is_dir():
        raise InputError(f"--data-dir {runner.folder} is not a folder")
    for name in algorithms:
        make_trainer(name, {})
    for name in tasks:
        if name not in TASKS:
            raise unknown("task", name, TASKS)
    loaded = {name: TASKS[name].load(runner.folder) for name in tasks or TASKS}
    settings = {"command": "dnm study"} | asdict(runner.hyper) | asdict(runner.budget)
    for name, rows in loaded.items():
        if rows is not None:
            require_room(runner.budget.population, runner.hyper.branches, rows.inputs.shape[1])
            if TASKS[name].file:
                content = rows.inputs.tobytes() + rows.targets.tobytes()
                settings[f"data of {name}"] = hashlib.sha256(content).hexdigest()[:16]
        elif tasks:
            raise InputError(f"{name} {_lack(name)}")
        else:
            notify(f"Not run: {name} {_lack(name)}")
    cells = [(t, m) for t, rows in loaded.items() if rows for m in (*algorithms, *BASELINES)]
    with study_pool(workers) as pool:
        results = run_study(out, settings, runner, cells, runs, pool)
    findings = Findings(
        "Dendritic neurons",
        _subtitle(runner.hyper, runner.budget, runs),
        [*_comparisons(results, algorithms[0]), _task_list(loaded), *_plots(results)],
    )
    publish(out, findings, results)
    return findings


def _lack(name: str) -> str:
    return f"needs {TASKS[name].file} in --data-dir ({TASKS[name].source})"


def _subtitle(hyper: Hyperparameters, budget: Budget, runs: int) -> str:
    return (
        f"{counted(runs, 'run')} of {budget.evaluations:,} evaluations, "
        f"population {budget.population}, seed {budget.seed}; M = {hyper.branches}, "
        f"k = {hyper.steepness:g}, k_s = {hyper.soma_steepness:g}, "
        f"theta_s = {hyper.soma_threshold:g}"
    )


def _comparisons(results: Results, reference: str) -> list[Section]:
    figures = (
        ("training MSE", "What the algorithms minimise.", False),
        ("test MSE", "XOR, balloons and iris test on their training rows, as in the paper.", False),
        ("test AUC", "The area under the ROC curve.", True),
        ("test accuracy", "An output of 0.5 or more stands for the positive class.", True),
    )
    return [
        Section(
            name[0].upper() + name[1:],
            note,
            compare(samples, reference, name=name, higher_is_better=higher),
        )
        for name, note, higher in figures
        if (samples := samples_of(results, name))
    ]


def _task_list(loaded: dict[str, TaskData | None]) -> Section:
    rows: list[Sequence[object]] = []
    for name, found in loaded.items():
        if found is None:
            rows.append((name, None, None, None, f"not run: {_lack(name)}"))
        else:
            split = found.split(0)
            sizes = split.inputs.shape[1], len(split.targets), len(split.test_targets)
            rows.append((name, *sizes, TASKS[name].source or "generated"))
    counts = [Column(title, str) for title in ("Inputs", "Training rows", "Test rows")]
    columns = [Column("Task"), *counts, Column("Data", wide=True)]
    return Section("Tasks", tables=[Table("tasks", columns, rows, len(rows), "Tasks")])


def _plots(results: Results) -> list[Section]:
    sections, errors = [], samples_of(results, "test MSE")
    for task, methods in results.items():
        curves = partial(median_curves, methods)
        falling = Axis("Evaluations", count_tick), Axis("Training MSE", log=True)
        charts = [
            Chart(f"{task}: median convergence", partial(curves, "convergence", *falling)),
            Chart(f"{task}: test MSE", partial(boxes, errors[task], Axis("Test MSE", log=True))),
        ]
        if TASKS[task].classifies:
            rates = Axis("False positive rate"), Axis("True positive rate")
            charts.append(Chart(f"{task}: median ROC curve", partial(curves, "ROC", *rates)))
        sections.append(Section(task, charts=charts))
    return sections
