"""MBO with a greedy migration and a self-adaptive crossover (Wang, Deb, Zhao and Cui)."""

from itertools import count

import numpy as np

from .base import Batches, Losses, Problem, Random, best_first, finite, keep_better
from .mbo import Mbo


class Gcmbo(Mbo, frozen=True):
    def cost(self, population: int) -> int:
        """Each butterfly of land 2 has two offspring."""
        return 2 * population - self.land1_size(population)

    @staticmethod
    def crossover_rates(losses: Losses) -> Losses:
        """From 0.8 for the best of the sorted losses to 1 for the worst."""
        behind = finite(losses) - finite(losses[:1])
        rates: Losses = 0.8 + 0.2 * behind / (behind[-1] or 1)
        return rates

    def search(self, problem: Problem, rng: Random) -> Batches:
        points = problem.first_generation(rng)
        points, losses = best_first(points, (yield points))
        size, land1 = problem.population, self.land1_size(problem.population)
        for generation in count(1):
            migrated = self.migrate(points, rng)
            adjusted = problem.clip(self.adjust(points, generation, problem.generations, rng))
            inherited = rng.random(adjusted.shape) < self.crossover_rates(losses)[land1:, None]
            crossed = np.where(inherited, points[land1:], adjusted)
            batch = np.concatenate([migrated, adjusted, crossed])
            scores = yield batch

            # In land 1 an offspring has to beat its parent, and in land 2 its sibling.
            kept = np.concatenate([points[:land1], crossed])
            kept_losses = np.concatenate([losses[:land1], scores[size:]])
            keep_better(kept, kept_losses, batch[:size], scores[:size])
            points, losses = self.succeed(points, losses, kept, kept_losses)
