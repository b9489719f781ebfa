"""The seam between an algorithm and whatever evaluates its points."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Protocol

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

Points = NDArray[np.float64]  # one point per row
Losses = NDArray[np.float64]  # one per point, never NaN; a failed point has infinity
Random = np.random.Generator
Probability = Annotated[float, Meta(ge=0, le=1)]
Scale = Annotated[float, Meta(ge=0, le=1e12)]


class FollowUp(NamedTuple):
    """More points for the current generation. A bare array of points opens a new one."""

    points: Points


Search = Generator[Points | FollowUp, Losses, None]


@dataclass(frozen=True)
class Problem:
    """The box to search, and the sizes on which an algorithm's schedules depend."""

    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    population: int
    generations: int
    starts: Points | None = None  # known good points, best first

    def first_generation(self, rng: Random) -> Points:
        """What every algorithm begins with: the starting points, and uniform ones for the rest."""
        points = self.sample(self.population, rng)
        if self.starts is not None:
            points[: len(self.starts)] = self.starts[: self.population]
        return points

    def sample(self, count: int, rng: Random) -> Points:
        """Uniform points of the box (Eq. 11 and 29)."""
        return self.lower + rng.random((count, len(self.lower))) * (self.upper - self.lower)

    def clip(self, points: Points) -> Points:
        return np.minimum(np.maximum(points, self.lower), self.upper)


class Algorithm(Protocol):
    """Frozen parameters, and a generator that runs `losses = yield points` until it is closed."""

    def search(self, problem: Problem, rng: Random) -> Search: ...


def best_first(points: Points, losses: Losses) -> tuple[Points, Losses]:
    order = losses.argsort(kind="stable")
    return points[order], losses[order]
