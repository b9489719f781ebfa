"""Yang's firefly algorithm. Equation numbers are those of the firefly tuning paper."""

from itertools import count
from typing import Annotated

import numpy as np
from msgspec import Meta

from evo_shared.record import Record

from .base import Batches, Losses, Points, Probability, Problem, Random, Scale, best_first

MAX_POPULATION = 2000  # every firefly looks at every other


class Firefly(Record, frozen=True):
    theta: Probability = 0.97
    beta: Annotated[float, Meta(ge=0, le=2)] = 1.0
    gamma: Scale = 0.1
    alpha: Scale = 1.0  # alpha_0
    box_units: bool = True  # steps are shares of the box, and distances of its diagonal

    def fly(self, points: Points, losses: Losses, steps: Points) -> Points:
        """Each of the sorted fireflies makes Eq. 1's move to every brighter one, brightest last.

        Distances are those before anybody moves (Eq. 2). So the moves are linear and are made at
        once, and their random steps add up to one normal step: `steps` times their joint scale.
        """
        centred = points - points[0]
        products = centred @ centred.T
        lengths = products.diagonal()
        squared_distances = np.maximum(lengths + lengths[:, None] - 2 * products, 0)
        brighter = losses < losses[:, None]
        gamma = self.gamma / points.shape[1] if self.box_units else self.gamma
        pull = self.beta * np.exp(-gamma * squared_distances) * brighter
        # What the later moves leave of each move.
        left = np.ones_like(pull)
        np.cumprod(1 - pull[:, :-1], axis=1, out=left[:, 1:])
        shares = pull * left
        scale = np.sqrt(np.maximum(np.vecdot(left * brighter, left), 1))  # the brightest wanders
        attracted = shares @ centred - shares.sum(1, keepdims=True) * centred
        moved: Points = points + attracted + scale[:, None] * steps
        return moved

    def search(self, problem: Problem, rng: Random) -> Batches:
        problem.require_population(MAX_POPULATION, "firefly")
        points = problem.first_generation(rng)
        unit = np.where(self.box_units & (problem.width > 0), problem.width, 1)
        for generation in count(1):
            points, losses = best_first(points, (yield points))
            alpha = self.alpha * self.theta**generation  # Eq. 3
            steps = alpha * rng.standard_normal(points.shape)
            points = problem.clip(unit * self.fly(points / unit, losses, steps))
