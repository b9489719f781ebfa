"""Storn and Price's differential evolution, DE/rand/1/bin, reflected at the bounds."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from evo_shared.record import Record

from .base import Batches, Indices, Probability, Problem, Random
from .differential import from_mutant

# Draws do not depend on losses, and one call for many generations costs less than one for each.
_COORDINATES_DRAWN_AT_ONCE = 2**15


def draw_donors(population: int, generations: int, rng: Random) -> Indices:
    """For each generation, three rows of donors. With four or more, all differ, and from `i`."""
    a, b, c = (
        rng.integers(max(population - n, 1), size=(generations, population)) for n in (1, 2, 3)
    )
    b += b >= a
    c += c >= np.minimum(a, b)
    c += c >= np.maximum(a, b)
    return (np.stack([a, b, c], 1) + np.arange(1, population + 1)) % population


class De(Record, frozen=True):
    weight: Annotated[float, Meta(ge=0, le=2)] = 0.5  # F
    crossover_rate: Probability = 0.9  # Cr

    def search(self, problem: Problem, rng: Random) -> Batches:
        points = problem.first_generation(rng)
        losses = yield points
        size, dimensions = points.shape
        ahead = max(1, _COORDINATES_DRAWN_AT_ONCE // points.size)
        rates = np.full(ahead * size, self.crossover_rate)
        lower, upper = (np.tile(bound, (size, 1)) for bound in (problem.lower, problem.upper))
        while True:
            masks = from_mutant(rates, dimensions, rng).reshape(ahead, size, dimensions)
            for donors, taken in zip(draw_donors(size, ahead, rng), masks, strict=True):
                chosen = points.take(donors, 0)
                mutants = chosen[0] + self.weight * (chosen[1] - chosen[2])
                trials = np.where(taken, mutants, points)
                inside = np.minimum(np.maximum(trials, lower), upper)
                if (inside != trials).any():
                    trials = np.minimum(np.maximum(2 * inside - trials, lower), upper)
                new_losses = yield trials
                np.copyto(points, trials, where=(new_losses <= losses)[:, None])
                losses = np.minimum(losses, new_losses)
