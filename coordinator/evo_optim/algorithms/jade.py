"""Zhang and Sanderson's JADE: DE/current-to-pbest/1 with an archive, and F and Cr learned."""

import numpy as np

from evo_shared.record import Record

from .base import Batches, Indices, Losses, Points, Probability, Problem, Random, keep_better
from .differential import SPREAD, Rates, draw_crossover_rates, make_trials


def draw_weights(centres: Rates | float, count: int, rng: Random) -> Rates:
    """Cauchy, capped at 1. Only positive values are drawn, which is the law of drawing again."""
    lowest = np.arctan(-centres / SPREAD)
    angles = lowest + (1 - rng.random(count)) * (np.pi / 2 - lowest)
    weights: Rates = np.minimum(centres + SPREAD * np.tan(angles), 1)
    return weights


def lehmer_mean(values: Rates, shares: Rates) -> float:
    weighted = shares * values
    return float(weighted @ values / weighted.sum())


def draw_pair(size: int, pool: int, rng: Random) -> tuple[Indices, Indices]:
    """For each `i`, another member of the population, and a third of population and archive."""
    own, draws = np.arange(size), rng.random((2, size))
    first = (draws[0] * (size - 1)).astype(np.intp)
    first += first >= own
    second = (draws[1] * (pool - 2)).astype(np.intp)
    second += second >= np.minimum(own, first)
    second += second >= np.maximum(own, first)
    return first, np.where(second < pool, second, own)  # a pool of two has no third


def mutate(
    points: Points, losses: Losses, archive: Points, weights: Rates, top: Rates | int, rng: Random
) -> Points:
    """Towards one of the `top` best, plus a difference that may reach into the archive."""
    pool = np.concatenate([points, archive])
    leaders = losses.argsort(kind="stable")[(rng.random(len(points)) * top).astype(np.intp)]
    first, second = draw_pair(len(points), len(pool), rng)
    step = points.take(leaders, 0) - points + points.take(first, 0) - pool.take(second, 0)
    return points + weights[:, None] * step


def archived(archive: Points, beaten: Points, size: int, rng: Random) -> Points:
    """Beaten parents join the archive, and random members leave it."""
    archive = np.concatenate([archive, beaten])
    return archive.take(rng.permutation(len(archive))[:size], 0)


class Jade(Record, frozen=True):
    top_share: Probability = 0.05  # p
    learning_rate: Probability = 0.1  # c

    def search(self, problem: Problem, rng: Random) -> Batches:
        points = problem.first_generation(rng)
        losses = yield points
        size, archive = problem.population, points[:0]
        top = max(1, int(self.top_share * size + 0.5))
        mean_weight = mean_rate = 0.5
        while True:
            weights = draw_weights(mean_weight, size, rng)
            rates = draw_crossover_rates(mean_rate, size, rng)
            mutants = mutate(points, losses, archive, weights, top, rng)
            trials = make_trials(mutants, points, rates, problem, rng)
            new_losses = yield trials

            improved = new_losses < losses
            if successes := np.count_nonzero(improved):
                shares = improved / successes
                mean_weight += self.learning_rate * (lehmer_mean(weights, shares) - mean_weight)
                mean_rate += self.learning_rate * (float(shares @ rates) - mean_rate)
                archive = archived(archive, points[improved], size, rng)
                keep_better(points, losses, trials, new_losses)
