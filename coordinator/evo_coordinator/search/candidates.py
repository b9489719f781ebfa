"""The box that a run's algorithm searches, and the network that each of its points stands for."""

import numpy as np

from evo_coordinator.algorithms.base import Points, Problem
from evo_coordinator.search.allowance import allowance
from evo_coordinator.search.session import Session
from evo_coordinator.search.spaces import SPACES
from evo_coordinator.search.starts import starting_values, thinnest
from evo_coordinator.work import image_seconds
from evo_shared.architecture import Architecture

SMALLEST, LARGEST = 1.01, 2  # times the cost of a starting network at its thinnest, and at its full


class Candidates:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._settings = settings = session.run.settings
        self._whole = SPACES[settings.preset]
        self._space = self._whole.narrowed(settings.genes)
        self._starts = starting_values(settings.recipe.data)

    @property
    def problem(self) -> Problem:
        settings, upper, starts = self._settings, self._space.levels.astype(np.float64), None
        if settings.starts:
            starts = np.array([self._space.nearest(start, self._whole) for start in self._starts])
        return Problem(np.zeros_like(upper), upper, settings.population, settings.schedule, starts)

    def decode(self, points: Points, generation: int) -> list[Architecture]:
        if not self._space.shrinking:
            return self._space.decode(points)
        shape, limits = self._settings.recipe.data.shape, self._settings.limits
        least, full = (
            image_seconds(self._whole.build(values), shape)
            for values in (thinnest(self._starts[0]), self._starts[0])
        )
        allowed = allowance(self._session, generation, SMALLEST * least, LARGEST * full)

        def fits(network: Architecture) -> bool:
            return image_seconds(network, shape) <= allowed and not limits.excess(network, shape)

        return self._space.decode(points, fits)
