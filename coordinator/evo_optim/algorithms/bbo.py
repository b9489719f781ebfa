"""Biogeography-based optimization, in the real-valued form that has trained dendritic neurons."""

import numpy as np

from evo_shared.record import Record

from .base import Batches, Points, Probability, Problem, Random, Scale, best_first, from_rows


class Bbo(Record, frozen=True):
    blend: Probability = 0.9  # how far a coordinate moves towards its donor's
    mutation_rate: Probability = 0.1
    mutation_scale: Scale = 0.02  # a standard deviation, as a share of the box
    elite_share: Probability = 0.2

    def migrate(self, points: Points, rng: Random) -> Points:
        """Emigration falls from 1 for the best to 0 for the worst. Immigration is the rest."""
        last = len(points) - 1
        emigration = np.arange(last, -1, -1)[:, None]  # times `last`, so that it is whole
        moves, spin = rng.random((2, *points.shape))
        # A roulette of tickets, counted from the worst habitat, that leaves out one's own.
        tickets = np.floor(spin * (last * (last + 1) // 2 - emigration))
        tickets += emigration * (tickets >= emigration * (emigration - 1) // 2)
        donors = last - (np.sqrt(2 * tickets + 0.25) + 0.5).astype(np.intp)
        step = from_rows(points, np.maximum(donors, 0)) - points
        moved: Points = points + self.blend * step * (moves * last >= emigration)
        return moved

    def search(self, problem: Problem, rng: Random) -> Batches:
        points = problem.first_generation(rng)
        points, losses = best_first(points, (yield points))
        elites = min(round(self.elite_share * problem.population), problem.population - 1)
        kept = problem.population - elites
        while True:
            offspring = self.migrate(points, rng)
            mutated = np.flatnonzero(rng.random(points.size) < self.mutation_rate)
            scale = self.mutation_scale * problem.width[mutated % points.shape[1]]
            offspring.ravel()[mutated] += scale * rng.standard_normal(len(mutated))
            offspring = problem.clip(offspring)
            offspring, new_losses = best_first(offspring, (yield offspring))
            points, losses = best_first(
                np.concatenate([points[:elites], offspring[:kept]]),
                np.concatenate([losses[:elites], new_losses[:kept]]),
            )
