"""Racing: a training stops at a rung where it is far behind the best networks of earlier batches.

A job carries its pruning thresholds, so no worker waits at a rung, and nothing trains twice.
"""

import math
from bisect import insort
from collections.abc import Iterable

from msgspec import UNSET, UnsetType

from evo_shared.protocol.job import RUNG_IMAGES, Outcome, Rung

LEADERS = 3
MARGIN = 1.25  # times the worst of the leaders' errors at the rung
STANDARD_ERRORS = 1.0  # are added, since a rung is scored on few images


def rung_epochs(epochs: int) -> tuple[int, ...]:
    return tuple(sorted({1, math.ceil(epochs / 3)} - {epochs}))


class Pruner:
    def __init__(self, epochs: tuple[int, ...], validation_images: int) -> None:
        self._epochs, self._images = epochs, min(validation_images, RUNG_IMAGES)
        self._leaders: list[tuple[float, tuple[float, ...]]] = []

    def rungs(self) -> tuple[Rung, ...] | UnsetType:
        if not self._epochs:
            return UNSET
        return tuple(Rung(epoch, self._threshold(rung)) for rung, epoch in enumerate(self._epochs))

    def learn(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            if outcome.error is not None:
                insort(self._leaders, (outcome.error, outcome.rung_errors))
                del self._leaders[LEADERS:]

    def loss(self, outcome: Outcome) -> float:
        """By the rung reached, then by error. A failure has none."""
        if outcome.last_error is None:
            return math.nan
        missed = len(self._epochs) + 1 - len(outcome.rung_errors) if outcome.error is None else 0
        return 2 * missed + outcome.last_error

    def _threshold(self, rung: int) -> float:
        error = max((errors[rung] for _, errors in self._leaders), default=1.0)
        noise = math.sqrt(max(error * (1 - error), 1 / self._images) / self._images)
        return round(min(MARGIN * error + STANDARD_ERRORS * noise, 1.0), 6)
