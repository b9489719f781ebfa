"""The best model for the time: a wide space, starting networks, and a long final training."""

from evo_coordinator.presets.base import Preset
from evo_coordinator.presets.fast import budget, ending, starts
from evo_coordinator.presets.fast.space import WIDE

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

    starting_points = staticmethod(starts.starting_points)
    decode = staticmethod(budget.decode)
    timed_round = staticmethod(ending.next_round)
