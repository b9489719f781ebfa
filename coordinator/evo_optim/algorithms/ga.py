"""A genetic algorithm for a small budget and a good start.

It stays near its best points, and a Gaussian process picks which of many children to evaluate.
"""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from msgspec import Meta

from evo_shared.record import Record

from .base import Batches, Indices, Losses, Points, Probability, Problem, Random, Scale

MEMORY = 128  # the latest points, from which the process learns
NOISE = 0.15  # of a standardised rank's variance
REACH = 0.125  # a squared distance for each coordinate, over which ranks lose their correlation


class Ga(Record, frozen=True):
    parents: Annotated[int, Meta(ge=1)] = 3
    mutation_rate: Probability = 0.1  # of each coordinate; one is always taken
    mutation_step: Scale = 0.3  # of the box
    brood: Annotated[int, Meta(ge=1, le=1000)] = 16  # children from which each one is picked
    optimism: Scale = 2.0  # standard deviations that count in a child's favour

    def search(self, problem: Problem, rng: Random) -> Batches:
        points = problem.first_generation(rng)
        seen, losses, ages = points[:0], np.empty(0), np.empty(0)
        while True:
            new_losses = yield points
            kept = _distinct(new_losses)[:MEMORY]
            if len(kept) > 1 and new_losses[0] == losses.min(initial=np.inf):
                kept = kept[kept > 0]  # the best again, with no news
            seen = np.concatenate([seen, problem.to_unit(points[kept])])[-MEMORY:]
            losses = np.concatenate([losses, new_losses[kept]])[-MEMORY:]
            ages = np.concatenate([ages + 1, np.zeros(len(kept))])[-MEMORY:]
            parents = seen[_distinct(losses)[: self.parents]]
            promise = self._promise(seen, losses, ages)
            broods = (self._children(parents, rng) for _ in points[1:])
            # The best is evaluated again, since the objective may have moved on.
            picked = [parents[0], *(brood[promise(brood).argmin()] for brood in broods)]
            points = problem.from_unit(np.array(picked))

    def _children(self, parents: Points, rng: Random) -> Points:
        dimensions = parents.shape[1]
        first, second = parents[rng.integers(len(parents), size=(2, self.brood))]
        crossed, mutated, step = rng.random((3, self.brood, dimensions))
        mutated[np.arange(self.brood), rng.integers(dimensions, size=self.brood)] = -1
        # Never tiny, since such a step would leave a discrete gene as it is.
        step = self.mutation_step * (np.copysign(0.5, step - 0.5) + 2 * (step - 0.5))
        children: Points = np.where(crossed < 0.5, first, second)
        children += step * (mutated < self.mutation_rate)
        return children.clip(0, 1)

    def _promise(self, seen: Points, losses: Losses, ages: Losses) -> Callable[[Points], Losses]:
        """A hopeful guess at a point's rank. A drift with time is not credited to the points."""
        ranks, drift = (
            _standardised(losses.argsort(kind="stable").argsort().astype(np.float64)),
            _standardised(ages),
        )
        others = NOISE * np.eye(len(seen)) + np.outer(drift, drift) / 2 + 1
        precision = np.linalg.inv(_likeness(seen, seen) + others)

        def promise(points: Points) -> Losses:
            likeness = _likeness(points, seen)
            weights = likeness @ precision
            doubt = np.sqrt((1 - (weights * likeness).sum(1)).clip(min=0))
            hope: Losses = weights @ ranks - self.optimism * doubt
            return hope

        return promise


def _distinct(losses: Losses) -> Indices:
    """The best first. Equal losses mostly come from copies, which would crowd out the rest."""
    return np.unique(losses, return_index=True)[1]


def _standardised(values: Losses) -> Losses:
    return (values - float(values.mean())) / max(float(values.std()), 1)


def _likeness(points: Points, others: Points) -> Points:
    squares = (points**2).sum(1)[:, None] + (others**2).sum(1) - 2 * points @ others.T
    likeness: Points = np.exp(-np.sqrt(squares.clip(min=0) / (REACH * points.shape[1])))
    return likeness
