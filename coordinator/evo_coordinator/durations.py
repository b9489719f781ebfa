"""How long trainings will take. That decides their order and what fits a time limit."""

import heapq
from collections.abc import Iterable, Sequence

from evo_coordinator.store.records import Recipe, Trial
from evo_shared.protocol.dataset import SPLITS
from evo_shared.protocol.job import RUNG_IMAGES, Job

# What scoring an image costs, in images trained on. A stored model's scoring takes no fast path.
_SCORING, _FINAL_SCORING = 0.35, 4.0


class DurationEstimate:
    """Finished jobs scale the cost model to the farm at hand."""

    def __init__(self, training_images: int) -> None:
        self._training_images = training_images
        self._modelled = self._measured = 1.0

    def seconds(self, job: Job) -> float:
        return self._model(job) * self._measured / self._modelled

    def learn(self, job: Job, seconds: float) -> None:
        self._modelled += self._model(job)
        self._measured += seconds

    def _model(self, job: Job) -> float:
        images = self._training_images * job.fraction * job.stop_epoch
        return images * job.architecture.image_seconds(job.shape)


def makespan(durations: Iterable[float], slots: int) -> float:
    """The time for all of them, longest first, each on the slot that is free first."""
    ends = [0.0] * max(slots, 1)
    for duration in sorted(durations, reverse=True):
        heapq.heapreplace(ends, ends[0] + duration)
    return max(ends)


def seconds_per_image(trial: Trial, recipe: Recipe) -> float:
    """Of training, from a search's trial that ran to its end."""
    train, validation, _ = map(recipe.data.size, SPLITS)
    scored = validation + len(recipe.rungs) * min(validation, RUNG_IMAGES)
    return trial.outcome.seconds / (recipe.epochs * train * recipe.fraction + _SCORING * scored)


def final_seconds(trials: Sequence[Trial], epochs: int, recipe: Recipe, slots: int) -> float:
    """For a final training of each trial's network, by that trial's own duration."""
    train, validation, test = map(recipe.data.size, SPLITS)
    epoch, durations = train + _SCORING * validation, []
    for trial in trials:
        if trial.stage == "search":
            image = seconds_per_image(trial, recipe)
            scoring = image * _FINAL_SCORING * (validation + test)
        else:
            last = trial.outcome.scoring_seconds
            image = (trial.outcome.seconds - last) / (trial.epochs * epoch - _SCORING * validation)
            scoring = last - image * _SCORING * validation
        durations.append(epochs * image * epoch + scoring)
    return makespan(durations, slots)
