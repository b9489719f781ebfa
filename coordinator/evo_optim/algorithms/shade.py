"""Tanabe and Fukunaga's SHADE: JADE with a memory of the F and Cr that brought gains."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from evo_shared.record import Record

from .base import Batches, Probability, Problem, Random, finite
from .differential import draw_crossover_rates, make_trials
from .jade import archived, draw_weights, lehmer_mean, mutate


class Shade(Record, frozen=True):
    memory: Annotated[int, Meta(ge=1, le=10**6)] | None = None  # H; by default the population
    top_share: Probability = 0.2  # the largest p

    def search(self, problem: Problem, rng: Random) -> Batches:
        points = problem.first_generation(rng)
        losses = yield points
        size, archive = problem.population, points[:0]
        memory, oldest = np.full((2, self.memory or size), 0.5), 0
        while True:
            slots, greed = rng.random((2, size))
            mean_weights, mean_rates = memory.take((slots * memory.shape[1]).astype(np.intp), 1)
            weights = draw_weights(mean_weights, size, rng)
            rates = draw_crossover_rates(mean_rates, size, rng)
            top = np.rint(2 + greed * max(self.top_share * size - 2, 0))
            mutants = mutate(points, losses, archive, weights, top, rng)
            trials = make_trials(mutants, points, rates, problem, rng)
            new_losses = yield trials

            gains = np.maximum(finite(losses) - finite(new_losses), 0)
            if total := gains.sum():
                shares = gains / total
                memory[:, oldest] = lehmer_mean(weights, shares), shares @ rates
                oldest = (oldest + 1) % memory.shape[1]
                archive = archived(archive, points[gains > 0], size, rng)
            np.copyto(points, trials, where=(new_losses <= losses)[:, None])
            losses = np.minimum(losses, new_losses)
