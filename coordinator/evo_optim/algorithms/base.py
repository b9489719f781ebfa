"""The seam between an algorithm and whatever evaluates its points."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Annotated, NamedTuple, Protocol

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from evo_shared.errors import InputError

Points = NDArray[np.float64]  # one point per row
Losses = NDArray[np.float64]  # one per point, never NaN; a failed point has infinity
Indices = NDArray[np.intp]
Random = np.random.Generator
Probability = Annotated[float, Meta(ge=0, le=1)]
Scale = Annotated[float, Meta(ge=0, le=1e12)]


class FollowUp(NamedTuple):
    """More points for the current generation. A bare array of points opens a new one."""

    points: Points


Batches = Generator[Points | FollowUp, Losses, None]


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
        return self.lower + rng.random((count, len(self.lower))) * self.width

    def clip(self, points: Points) -> Points:
        return np.minimum(np.maximum(points, self.lower), self.upper)

    @cached_property
    def width(self) -> NDArray[np.float64]:
        return self.upper - self.lower

    def to_unit(self, points: Points) -> Points:
        """The same points, in a box from 0 to 1."""
        return (points - self.lower) / np.where(self.width > 0, self.width, 1)

    def from_unit(self, points: Points) -> Points:
        return self.clip(self.lower + points * self.width)

    def require_population(self, most: int, algorithm: str) -> None:
        if self.population > most:
            raise InputError(f"{algorithm} takes a population of at most {most:,}")


class Algorithm(Protocol):
    """An optimizer: frozen parameters, and a generator that holds all the state of one run.

    1. The driver calls `search` once, with the box and a seeded `rng`. Nothing else may be
       random: a run is resumed by replaying it from its seed.
    2. `losses = yield points` asks for rows inside the box, and is told a loss for each, in order.
       Lower is better, and a failed point has infinity. The first batch is `first_generation`.
    3. Each array opens a generation. A `FollowUp` adds points to the current one.
    4. It never returns. The driver keeps the best point and the budget, and drops the generator
       when it stops, perhaps in the middle of a batch.

    If a generation is not one population of points, `cost(population) -> int` says how many.
    """

    def search(self, problem: Problem, rng: Random) -> Batches: ...


def generations_within(evaluations: int, algorithm: Algorithm, population: int) -> int:
    """The generations after the first that a budget reaches, on which to lay out schedules."""
    cost: int = getattr(algorithm, "cost", int)(population)
    return max(1, math.ceil((evaluations - population) / cost))


def best_first(points: Points, losses: Losses) -> tuple[Points, Losses]:
    order = losses.argsort(kind="stable")
    return points.take(order, 0), losses[order]


def from_rows(points: Points, rows: Indices) -> Points:
    """Each coordinate from the row that is named for it. Quicker than `take_along_axis`."""
    dimensions = points.shape[1]
    places: Indices = rows * dimensions + np.arange(dimensions)
    return points.take(places)


def keep_better(
    points: Points, losses: Losses, new: Points, new_losses: Losses
) -> NDArray[np.bool]:
    """In place, each new point replaces its parent if it is strictly better. Says which did."""
    improved = new_losses < losses
    np.copyto(points, new, where=improved[:, None])
    np.minimum(losses, new_losses, out=losses)
    return improved


def finite(losses: Losses) -> Losses:
    """For arithmetic on losses, which may be infinite."""
    return np.minimum(np.maximum(losses, -1e300), 1e300)


def require_library(name: str) -> None:
    if find_spec(name) is None:
        raise InputError(f"this algorithm needs {name}: pip install 'evofarm[optimizers]'")
