"""Monarch butterfly optimization. Equation numbers are those of the MBO-ABCFE paper."""

import math
from itertools import count
from typing import Annotated

import numpy as np
from msgspec import Meta

from evo_shared.record import Record

from .base import (
    Batches,
    Losses,
    Points,
    Probability,
    Problem,
    Random,
    Scale,
    best_first,
    from_rows,
)


class Butterflies(Record, frozen=True):
    """The two operators of the MBO family, over a population that is sorted best first."""

    migration_ratio: Probability = 5 / 12  # p
    migration_period: Scale = 1.2  # peri
    adjusting_rate: Probability = 5 / 12  # BAR
    max_step: Scale = 1.0  # S_max

    def land1_size(self, population: int) -> int:
        """Eq. 2, leaving somebody in each land."""
        size = math.ceil(round(self.migration_ratio * population, 9))
        return min(max(size, 1), population - 1)

    def migrate(self, points: Points, rng: Random) -> Points:
        """Land 1's offspring: each coordinate comes from a random member of either land."""
        population, dimensions = points.shape
        land1 = self.land1_size(population)
        land, donor = rng.random((2, land1, dimensions))
        from_land1 = land * self.migration_period <= self.migration_ratio  # Eq. 5
        rows = np.where(from_land1, donor * land1, land1 + donor * (population - land1))  # Eq. 4
        return from_rows(points, np.minimum(rows.astype(np.intp), population - 1))

    def adjust(self, points: Points, generation: int, generations: int, rng: Random) -> Points:
        """Land 2's offspring: each coordinate is the best's, or a neighbour's, which may fly."""
        land2 = points[self.land1_size(len(points)) :]
        source, donor, flies, angle = rng.random((4, *land2.shape))
        copied = from_rows(land2, (donor * len(land2)).astype(np.intp))  # Eq. 7
        # Eq. 9. A sum of S standard Cauchy steps has the law of S times one such step.
        steps = np.ceil(rng.exponential(2 * generations, (len(land2), 1)))
        walk = steps * np.tan(np.pi * angle)
        alpha = self.max_step / generation**2  # Eq. 10
        copied += np.where(flies > self.adjusting_rate, alpha * (walk - 0.5), 0)  # Eq. 8
        return np.where(source <= self.migration_ratio, points[0], copied)  # Eq. 6


class Mbo(Butterflies, frozen=True):
    elites: Annotated[int, Meta(ge=0)] = 2

    def succeed(
        self, points: Points, losses: Losses, offspring: Points, new_losses: Losses
    ) -> tuple[Points, Losses]:
        """The best of the old generation take the places of the worst of the new."""
        elites = min(self.elites, len(points) - 1)
        kept = new_losses.argsort(kind="stable")[: len(points) - elites]
        return best_first(
            np.concatenate([points[:elites], offspring.take(kept, 0)]),
            np.concatenate([losses[:elites], new_losses[kept]]),
        )

    def search(self, problem: Problem, rng: Random) -> Batches:
        points = problem.first_generation(rng)
        points, losses = best_first(points, (yield points))
        for generation in count(1):
            land1 = self.migrate(points, rng)
            land2 = self.adjust(points, generation, problem.generations, rng)
            offspring = problem.clip(np.concatenate([land1, land2]))
            points, losses = self.succeed(points, losses, offspring, (yield offspring))
