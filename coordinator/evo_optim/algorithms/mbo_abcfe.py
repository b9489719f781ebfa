"""MBO with the artificial bee colony's scouts and the firefly move (the paper's Algorithm 2)."""

from itertools import count
from typing import Annotated

import numpy as np
from msgspec import Meta

from .base import (
    Batches,
    FollowUp,
    Losses,
    Points,
    Probability,
    Problem,
    Random,
    Scale,
    keep_better,
)
from .mbo import Butterflies


class MboAbcfe(Butterflies, frozen=True):
    modification_rate: Probability = 0.8  # MR
    firefly_rate: Probability = 0.5  # the threshold on FAP
    alpha: Scale = 0.5
    beta0: Scale = 0.2
    gamma: Scale = 1.0
    exhaustion: Annotated[int, Meta(ge=1)] | None = None  # exh; by default Eq. 13
    discard_until: Annotated[int, Meta(ge=0)] | None = None  # dmt; by default generations / 1.5

    def exhaustion_limit(self, problem: Problem) -> int:
        return self.exhaustion or max(1, int(4 * problem.generations / problem.population + 0.5))

    def last_discard(self, problem: Problem) -> int:
        default = round(problem.generations / 1.5)
        return default if self.discard_until is None else self.discard_until

    def alpha_at(self, generation: int, generations: int) -> float:
        """Eq. 14, unrolled."""
        return float(self.alpha * (1e-4 / 9) ** ((generation - 1) / generations))

    def fly(
        self, points: Points, losses: Losses, alpha: float, problem: Problem, rng: Random
    ) -> Points:
        """Eq. 12 for land 1. Each butterfly is drawn to a random better one, if there is one."""
        own = points[: self.land1_size(len(points))]
        better = losses.searchsorted(losses[: len(own)])
        partners = points[(rng.random(len(own)) * better).astype(np.intp)]
        towards = (partners - own) * (better > 0)[:, None]
        attraction = self.beta0 * np.exp(-self.gamma * (towards**2).sum(1, keepdims=True))
        wander = alpha * (rng.random(own.shape) - 0.5) * problem.width
        moved: Points = own + attraction * towards + wander
        return moved

    def modify(self, own: Points, flown: Points, migrated: Points, rng: Random) -> Points:
        """Each coordinate stays as it is, or takes the firefly's or the migration's value."""
        theta, fap = rng.random((2, *own.shape))
        changed = np.where(fap < self.firefly_rate, flown, migrated)
        return np.where(theta <= self.modification_rate, changed, own)

    def search(self, problem: Problem, rng: Random) -> Batches:
        points = problem.first_generation(rng)
        losses = yield points
        failures = np.zeros(problem.population, np.int64)  # the paper's "trial"
        for generation in count(1):
            order = losses.argsort(kind="stable")
            points, losses, failures = points.take(order, 0), losses[order], failures[order]
            alpha = self.alpha_at(generation, problem.generations)
            flown = self.fly(points, losses, alpha, problem, rng)
            land1 = self.modify(points[: len(flown)], flown, self.migrate(points, rng), rng)
            land2 = self.adjust(points, generation, problem.generations, rng)
            offspring = problem.clip(np.concatenate([land1, land2]))
            new_losses = yield offspring

            improved = keep_better(points, losses, offspring, new_losses)
            failures = np.where(improved, 0, failures + 1)

            exhausted = failures >= self.exhaustion_limit(problem)
            exhausted[losses.argmin()] = False
            if generation <= self.last_discard(problem) and exhausted.any():
                scouts = problem.sample(int(exhausted.sum()), rng)  # Eq. 11
                losses[exhausted] = yield FollowUp(scouts)
                points[exhausted], failures[exhausted] = scouts, 0
