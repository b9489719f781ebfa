"""The best model for the time: a wide space, starting networks, and a long final training."""

import numpy as np
from numpy.typing import NDArray

from evo_coordinator.presets.base import Preset
from evo_coordinator.presets.fast import budget, ending, starts
from evo_coordinator.presets.fast.space import WIDE
from evo_coordinator.store.folder import OpenRun
from evo_coordinator.store.records import FinalPlan
from evo_shared.protocol.job import ModelDescription

# A few images for many epochs overfit as the final training does, so they reward augmentation.
IMAGES, EPOCHS = 5000, 8
LEAST_SEEN, MOST_EPOCHS = 10_000, 30


class Fast(Preset):
    space, algorithm, population = WIDE, "ga", 8
    racing = has_starts = fills_time = True
    generations, seconds, final_share = 10, 600.0, 0.68  # that time holds about ten generations
    search_note = "The first generations were kept to small networks."

    def trial_size(self, images: int) -> tuple[int, float]:
        return min(max(EPOCHS, LEAST_SEEN // images), MOST_EPOCHS), min(IMAGES / images, 1.0)

    def starting_points(self, run: OpenRun) -> NDArray[np.float64] | None:
        return starts.starting_points(run.settings)

    def decode(
        self, run: OpenRun, points: NDArray[np.float64], generation: int
    ) -> list[ModelDescription]:
        return budget.decode(run, points, generation)

    def timed_round(self, run: OpenRun, slots: int, seconds: float) -> FinalPlan | None:
        return ending.next_round(run, slots, seconds)
