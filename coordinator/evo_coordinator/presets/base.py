"""What a preset decides, and the final stage that every preset has without a time limit."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evo_coordinator.presets.space import Space
from evo_coordinator.store.folder import OpenRun
from evo_coordinator.store.records import FinalPlan, Settings, Trial
from evo_coordinator.words import command
from evo_shared.errors import InputError
from evo_shared.protocol.fault import cause_in
from evo_shared.protocol.job import ModelDescription

SHORT_TOP = SHORT_REPEATS = 3


class Preset(ABC):
    """A space, a budget and an ending. It holds no state: what it decides is kept in the run.

    Its attributes and `trial_size` fill in the options when a run is created. The search begins
    at its `starting_points`, and has it `decode` every generation. Then the lifecycle trains its
    `next_round` until there is none. A resumed search asks again, and must get the same answers.
    """

    space: Space
    algorithm: str
    population: int
    racing: bool
    has_starts: bool
    generations: int  # on which the algorithm's schedules are laid out
    seconds: float | None  # if set, it ends a run that nothing else limits
    final_share: float  # of --time
    fills_time: bool  # its final stage takes all the time there is, and may be cut short
    search_note = ""  # for the report

    @abstractmethod
    def trial_size(self, images: int) -> tuple[int, float]:
        """A candidate's epochs, and the part of the training images that it sees."""

    def starting_points(self, settings: Settings) -> NDArray[np.float64] | None:
        return None

    def decode(
        self, run: OpenRun, points: NDArray[np.float64], generation: int
    ) -> list[ModelDescription]:
        return self.space.narrowed(run.settings.genes).decode(points)

    def next_round(self, run: OpenRun, slots: int, left: float | None) -> FinalPlan | None:
        """The next round of the final stage that ends `start`, given the seconds that are left."""
        if left is not None:
            return self.timed_round(run, slots, left)
        if run.is_finalized:
            return None
        return plan_of(run, best(run, SHORT_TOP), SHORT_REPEATS, 2 * run.settings.recipe.epochs)

    @abstractmethod
    def timed_round(self, run: OpenRun, slots: int, left: float) -> FinalPlan | None: ...


def plan_of(
    run: OpenRun, trials: Sequence[Trial], repeats: int, epochs: int, short: bool = True
) -> FinalPlan:
    networks = tuple(trial.architecture for trial in trials)
    return FinalPlan(networks, repeats, epochs, run.ledger.search_size(), short)


def best(run: OpenRun, count: int) -> list[Trial]:
    if trials := run.ledger.best(count):
        return trials
    causes = [cause_in(trial.outcome.detail) for trial in run.ledger.trials("search")]
    raise InputError(
        f"no network has trained to the end{f' (the first: {causes[0]})' if causes else ''}; "
        f"see `{command('trials', run.folder.path)}`"
    )
