"""The operators that the differential evolutions share."""

import numpy as np
from numpy.typing import NDArray

from .base import Points, Problem, Random

Rates = NDArray[np.float64]  # an F or a Cr for each individual
SPREAD = 0.1  # of the F and the Cr that are drawn around a learned value


def draw_crossover_rates(means: Rates | float, count: int, rng: Random) -> Rates:
    return np.minimum(np.maximum(means + SPREAD * rng.standard_normal(count), 0), 1)


def from_mutant(rates: Rates, dimensions: int, rng: Random) -> NDArray[np.bool]:
    """Binomial crossover: the coordinates that each trial takes from its mutant, at least one."""
    count = len(rates)
    taken = rng.random((count, dimensions)) < rates[:, None]
    taken[np.arange(count), (rng.random(count) * dimensions).astype(np.intp)] = True
    return taken


def repair(mutants: Points, parents: Points, problem: Problem) -> Points:
    """A coordinate outside the box goes halfway from the parent's to the bound that it broke."""
    inside = problem.clip(mutants)
    return np.where(inside == mutants, mutants, (inside + parents) / 2)


def make_trials(
    mutants: Points, parents: Points, rates: Rates, problem: Problem, rng: Random
) -> Points:
    taken = from_mutant(rates, parents.shape[1], rng)
    return np.where(taken, repair(mutants, parents, problem), parents)
