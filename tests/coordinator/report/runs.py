"""Run folders with made-up trials, written through the real ledger. Nothing is trained."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from evo_coordinator.presets.paper_space import PAPER
from evo_coordinator.scores import rank_finalists, score_model
from evo_coordinator.store.folder import RunFolder
from evo_coordinator.store.ledger import FaultRow, Ledger
from evo_coordinator.store.records import FinalPlan, Finals, Recipe, RunState, Settings, Trial
from evo_shared.protocol.dataset import Dataset, Split
from evo_shared.protocol.description import Limits
from evo_shared.protocol.job import Outcome

SECRET = "hush"  # part of every path, host name and traceback
HARDWARE = {"device": "Test CPU", "precision": "float32", "torch": "2.11"}
CRASH = Outcome("crashed", detail=f'Traceback:\n  File "/home/{SECRET}/<b>train</b>.py"')
EPOCHS = 5


def new_run(
    path: Path,
    classes: Sequence[str] = ("cat", "dog", "fox"),
    *,
    public: bool = False,
    metric: str = "error",
    channels: int = 1,
    per_class: int = 20,
) -> RunFolder:
    folder, random = RunFolder(path), np.random.default_rng(0)
    path.mkdir(parents=True)
    labels = np.repeat(np.arange(len(classes)), per_class)
    split = Split(random.integers(0, 256, (len(labels), 28, 20, channels), np.uint8), labels)
    dataset = Dataset.of(tuple(classes), split, split, split)
    source = "mnist" if public else f"/home/{SECRET}/my <i>pictures"
    if not public:
        files = [f"{source}/{n}.png" for n in range(len(labels))]
        folder.sources_file.write_bytes(msgspec.json.encode({"test": files}))
    command = ["evo-coord", "start", "--dataset", source, "--data-dir", f"/{SECRET}", "--seed", "7"]
    settings = Settings(
        Recipe(dataset.save(folder.dataset_file), dataset.info, metric, EPOCHS, 0.5, seed=7),
        algorithm="mbo-abcfe",
        parameters={},
        population=50,
        schedule=100,
        evaluations=None,
        limits=Limits(),
        source=source,
        public=public,
        command=shlex.join(command),
        versions={"evofarm": "0.1.0", "python": "3.11.9"},
        started="2026-01-02T03:04:05+00:00",
    )
    course = RunState(100, 30, finalize=True, broker=f"redis://{SECRET}:6379/0")
    Ledger.create(folder.ledger_file, settings=settings, course=course)
    return folder


def random_networks(count: int, seed: int = 0) -> list:
    genes = np.random.default_rng(seed).random((count, len(PAPER.levels)))
    return PAPER.decode(genes * PAPER.levels)


def scored(error: float, **others) -> Outcome:
    losses = tuple(error + 1 / epoch for epoch in range(1, EPOCHS + 1))
    fields = {"curve": (error,), "losses": losses, "seconds": 20 * error} | HARDWARE | others
    return Outcome("ok", error, **fields)


def random_outcomes(count: int) -> list[Outcome]:
    """Every tenth has crashed."""
    errors = (10 ** np.random.default_rng(1).uniform(-2, -0.1, count)).round(4).tolist()
    return [CRASH if n % 10 == 9 else scored(error) for n, error in enumerate(errors)]


def add_search(folder: RunFolder, outcomes: Sequence[Outcome], population: int = 10) -> None:
    with folder.open() as run:
        course, trials = run.state, []
        networks = random_networks(len(outcomes), seed=course.candidates)
        for n, pair in enumerate(zip(networks, outcomes, strict=True), course.candidates):
            (network, outcome), worker = pair, f"{SECRET}-host{n % 3}"
            job, generation = run.settings.recipe.job(network).id, n // population
            trials.append(
                Trial(job, "search", n, generation, network, EPOCHS, outcome, worker, 2.0 * n + 2)
            )
        course.candidates += len(trials)
        course.generation, course.elapsed = trials[-1].generation, trials[-1].elapsed
        course.stopped_by = "generations"
        fault = FaultRow(trials[0].job, f"{SECRET}-host0", "lost", f"/{SECRET} vanished", 1.0)
        run.ledger.write({"course": course}, trials, [fault])


def add_finals(folder: RunFolder, wrong: Sequence[Sequence[int | None]]) -> Finals:
    """For each finalist and seed, how many test images it gets wrong, or None if it crashes.

    Validation errors rise in the order given. The last images are taken for the next class.
    """
    with folder.open() as run:
        recipe, searched = run.settings.recipe, len(run.ledger.trials("search"))
        networks = tuple(trial.architecture for trial in run.ledger.best(len(wrong)))
        labels, trials = Dataset.load(folder.dataset_file).test.labels, []
        for network, counts in zip(networks, wrong, strict=True):
            for repeat, count in enumerate(counts, 1):
                outcome = CRASH
                if count is not None:
                    missed = np.arange(len(labels)) >= len(labels) - count
                    answers = (labels + missed) % len(recipe.data.classes)
                    error = 0.01 + 0.0001 * len(trials)
                    outcome = scored(
                        error,
                        curve=tuple(error * left for left in range(EPOCHS, 0, -1)),
                        test_error=count / len(labels),
                        test_predictions=answers.astype("<u2").tobytes(),
                    )
                job = recipe.final_job(network, EPOCHS, repeat).id
                trials.append(
                    Trial(job, "final", repeat, None, network, EPOCHS, outcome, SECRET, 0.0)
                )
        plan = FinalPlan(networks, len(wrong[0]), EPOCHS, searched)
        finalists = rank_finalists(plan, trials)
        exported = next(t for t in trials if t.job in finalists[0].jobs and t.outcome != CRASH)
        finals = Finals(plan, finalists, score_model(run, exported))
        run.ledger.write({"finals": finals}, trials)
        return finals
