"""What a trial's own duration says of other trainings of its network."""

from typing import NamedTuple

from evo_coordinator.records import Recipe, Trial
from evo_coordinator.work import SCORING
from evo_shared.dataset import SPLITS
from evo_shared.job import RUNG_IMAGES

_LAST_SCORING = 4.0  # in images trained on; a stored model's scoring takes no fast path


class FinalTraining(NamedTuple):
    epoch: float
    scoring: float

    def seconds(self, epochs: int) -> float:
        return epochs * self.epoch + self.scoring


def seconds_per_image(trial: Trial, recipe: Recipe) -> float:
    """Of training, from a search's trial that ran to its end."""
    train, validation, _ = map(recipe.data.size, SPLITS)
    scored = validation + len(recipe.rungs) * min(validation, RUNG_IMAGES)
    return trial.outcome.seconds / (recipe.epochs * train * recipe.fraction + SCORING * scored)


def final_training(trial: Trial, recipe: Recipe) -> FinalTraining:
    train, validation, test = map(recipe.data.size, SPLITS)
    epoch = train + SCORING * validation
    if trial.stage == "search":
        image = seconds_per_image(trial, recipe)
        return FinalTraining(image * epoch, image * _LAST_SCORING * (validation + test))
    scoring = trial.outcome.scoring_seconds
    image = (trial.outcome.seconds - scoring) / (trial.epochs * epoch - SCORING * validation)
    return FinalTraining(image * epoch, scoring - image * SCORING * validation)
