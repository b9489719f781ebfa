"""The figures of the final stage. Test errors are reported here, and never choose anything."""

import statistics
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from evo_coordinator.store.folder import OpenRun
from evo_coordinator.store.records import Finalist, FinalPlan, ModelScore, Spread, Trial
from evo_shared.protocol.dataset import open_arrays


def rank_finalists(plan: FinalPlan, trials: Collection[Trial]) -> tuple[Finalist, ...]:
    """By mean validation error. A tie goes to the network that the search ranked higher."""
    finalists = []
    for architecture in plan.finalists:
        own = sorted((t for t in trials if t.architecture == architecture), key=lambda t: t.number)
        if own:
            errors = [1.0 if t.outcome.error is None else t.outcome.error for t in own]
            tests = [t.outcome.test_error for t in own if t.outcome.test_error is not None]
            jobs, failed = tuple(t.job for t in own), len(own) - len(tests)
            test = _spread(tests) if tests else None
            finalists.append(Finalist(architecture, jobs, failed, _spread(errors), test))
    return tuple(sorted(finalists, key=lambda f: (f.test is None, f.validation.mean)))


def test_answers(run: OpenRun, trial: Trial) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The true and the predicted class of each test image, for a final trial."""
    with open_arrays(run.folder.dataset_file) as arrays:
        labels = arrays["test_labels"]
    return labels, np.frombuffer(trial.outcome.test_predictions or b"", "<u2").astype(np.int64)


def score_model(run: OpenRun, trial: Trial) -> ModelScore:
    recipe = run.settings.recipe
    labels, predicted = test_answers(run, trial)
    counts = np.bincount(labels, minlength=recipe.data.shape.classes)
    wrong = np.bincount(labels[labels != predicted], minlength=len(counts))
    present = counts > 0
    if recipe.metric == "balanced":
        error = float((wrong[present] / counts[present]).mean())
        # Kish's effective sample size: a mean of class errors is as unsure as its small classes.
        images = float(present.sum() ** 2 / (1 / counts[present]).sum())
    else:
        error, images = float(wrong.sum() / len(labels)), len(labels)
    class_errors = {
        name: float(missed / count) if count else None
        for name, missed, count in zip(recipe.data.classes, wrong, counts, strict=True)
    }
    interval = wilson_interval(error, images)
    validation_error = trial.outcome.error or 0.0
    return ModelScore(
        trial.job, trial.number, validation_error, error, interval, len(labels), class_errors
    )


def wilson_interval(error: float, images: float) -> tuple[float, float]:
    """The 95 % score interval. SciPy's takes only whole counts."""
    pull = statistics.NormalDist().inv_cdf(0.975) ** 2 / images
    centre, reach = error + pull / 2, (pull * (error * (1 - error) + pull / 4)) ** 0.5
    return max(0.0, (centre - reach) / (1 + pull)), min(1.0, (centre + reach) / (1 + pull))


def _spread(values: Sequence[float]) -> Spread:
    std = statistics.stdev(values) if len(values) > 1 else None
    return Spread(statistics.mean(values), std, statistics.median(values), min(values), max(values))
