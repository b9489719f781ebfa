"""A genetic algorithm that stays near its best points. It suits a small budget and a good start."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from evo_coordinator.algorithms.base import Probability, Problem, Random, Scale, Search
from evo_shared.architecture import Record


class Ga(Record, frozen=True):
    parent_share: Annotated[float, Meta(gt=0, le=1)] = 0.25
    mutation_rate: Probability = 0.15  # of each coordinate; one is always taken
    mutation_step: Scale = 0.25  # of the box

    def search(self, problem: Problem, rng: Random) -> Search:
        points = problem.first_generation(rng)
        size, dimensions = points.shape
        while True:
            losses = yield points
            # Equal losses mostly come from copies, which would crowd out the other parents.
            ranked = np.unique(losses, return_index=True)[1]
            parents = points[ranked[: max(round(self.parent_share * size), 1)]]
            first, second = parents[rng.integers(len(parents), size=(2, size))]
            crossed, mutated, step = rng.random((3, size, dimensions))
            mutated[np.arange(size), rng.integers(dimensions, size=size)] = -1
            # Never tiny, since such a step would leave a discrete gene as it is.
            step = np.copysign(0.5, step - 0.5) + 2 * (step - 0.5)
            step *= self.mutation_step * problem.width
            points = np.where(crossed < 0.5, first, second)
            points = problem.clip(points + step * (mutated < self.mutation_rate))
            # The best is evaluated again, since the objective may have moved on.
            points[0] = parents[0]
