"""Differential evolution over a dynamic scale-free network (the DSNDE paper's Algorithm 1).

The population is kept best first, so an individual's row is its rank and its node.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from evo_shared.record import Record

from .base import Batches, Indices, Points, Probability, Problem, Random, keep_better
from .differential import SPREAD, Rates, draw_crossover_rates, make_trials

Graph = NDArray[np.bool]  # which nodes are linked
MAX_POPULATION = 2000  # links grow with its square
_FEWEST_CENTRES, _MOST_CENTRES_SHARE = 4, 0.2


def grow_graph(size: int, centres: int, links: int, uniforms: Iterator[float]) -> Graph:
    """Barabasi-Albert: the centres are all linked, and each further node links to earlier ones."""
    # A node is listed once for each of its links, so a uniform pick is in proportion to degree.
    ends = [centre for centre in range(centres) for _ in range(centres - 1)]
    targets: list[int] = []
    for node in range(centres, size):
        chosen: dict[int, None] = {}
        listed = len(ends)
        while len(chosen) < links:
            chosen[ends[int(next(uniforms) * listed)]] = None
        targets += chosen
        ends += chosen
        ends += [node] * links
    graph = np.zeros((size, size), np.bool)
    graph[:centres, :centres] = np.tri(centres, k=-1, dtype=np.bool)
    graph[np.arange(centres, size).repeat(links), targets] = True
    return graph | graph.T


def draw_neighbours(graph: Graph, uniforms: NDArray[np.float64]) -> tuple[Indices, Indices]:
    """Two for each node, by roulette. Of L neighbours the best weighs L, and the worst 1."""
    weights = graph[:, ::-1].cumsum(1)[:, ::-1] * graph

    def spin(draws: NDArray[np.float64]) -> Indices:
        reach = weights.cumsum(1)
        stops: Indices = (reach > (draws * reach[:, -1])[:, None]).argmax(1)
        return stops

    first = spin(uniforms[0])
    weights[np.arange(len(graph)), first] = 0
    return first, spin(uniforms[1])


def draw_weights(mean: float, count: int, rng: Random) -> Rates:
    """Normal, capped at 1, and drawn again while not positive."""
    weights = mean + SPREAD * rng.standard_normal(count)
    while (wrong := weights <= 0).any():
        weights[wrong] = mean + SPREAD * rng.standard_normal(np.count_nonzero(wrong))
    return np.minimum(weights, 1)


def mutate(
    points: Points, old: Points, weights: Rates, centre: Indices, first: Indices, second: Indices
) -> Points:
    """DE/old-centers/1."""
    step = points.take(centre, 0) - old + points.take(first, 0) - points.take(second, 0)
    return points + weights[:, None] * step


@dataclass
class Centres:
    """Their number falls while the best improves, and rises while it does not."""

    count: int
    population: int
    period: int
    improving: int = 0
    stagnant: int = 0

    def note(self, improved: bool) -> None:
        self.improving += improved
        self.stagnant += not improved
        if self.improving == self.period:
            self.improving = 0
            self.count -= self.count > _FEWEST_CENTRES
        if self.stagnant == self.period:
            self.stagnant = 0
            self.count += self.count < round(_MOST_CENTRES_SHARE * self.population, 9)


class Dsnde(Record, frozen=True):
    weight: Probability = 0.5  # the first F_P
    crossover_rate: Probability = 0.9  # the first Cr_P
    centre_share: Probability = 0.1  # the first m, over the population
    period: Annotated[int, Meta(ge=1)] = 5  # L_m

    def search(self, problem: Problem, rng: Random) -> Batches:
        problem.require_population(MAX_POPULATION, "dsnde")
        points = old = problem.first_generation(rng)
        losses = yield points
        size = problem.population
        centres = Centres(max(2, round(self.centre_share * size)), size, self.period)
        links = int(rng.integers(2, centres.count + 1))  # d
        uniforms = chain.from_iterable(rng.random(n).tolist() for n in repeat(1024))
        mean_weight, mean_rate = self.weight, self.crossover_rate
        while True:
            order = losses.argsort(kind="stable")
            points, old, losses = points.take(order, 0), old.take(order, 0), losses[order]
            graph = grow_graph(size, centres.count, min(links, centres.count), uniforms)
            first, second = draw_neighbours(graph, rng.random((2, size)))
            centre = (rng.random(size) * centres.count).astype(np.intp)
            weights = draw_weights(mean_weight, size, rng)
            rates = draw_crossover_rates(mean_rate, size, rng)
            mutants = mutate(points, old, weights, centre, first, second)
            trials = make_trials(mutants, points, rates, problem, rng)
            new_losses = yield trials

            mean_weight, mean_rate = weights[: centres.count].mean(), rates[: centres.count].mean()
            centres.note(bool(new_losses.min() < losses[0]))
            old = points.copy()
            keep_better(points, losses, trials, new_losses)
