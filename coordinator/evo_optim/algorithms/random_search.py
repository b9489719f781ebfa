"""Uniform random search: the baseline that every other algorithm has to beat."""

from evo_shared.record import Record

from .base import Batches, Problem, Random


class RandomSearch(Record, frozen=True):
    def search(self, problem: Problem, rng: Random) -> Batches:
        yield problem.first_generation(rng)
        while True:
            yield problem.sample(problem.population, rng)
