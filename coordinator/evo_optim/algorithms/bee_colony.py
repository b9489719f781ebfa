"""Karaboga's artificial bee colony. The population is its food sources, with two bees for each."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from evo_shared.record import Record

from .base import Batches, FollowUp, Indices, Losses, Points, Problem, Random, finite, keep_better


def forage(points: Points, sources: Indices, problem: Problem, rng: Random) -> Points:
    """Each bee moves one coordinate of its source towards or away from another source's."""
    size, dimensions = points.shape
    draws = rng.random((3, size))
    changed = (draws[0] * dimensions).astype(np.intp)
    partners = (draws[1] * (size - 1)).astype(np.intp)
    partners += partners >= sources
    own = points[sources, changed]
    moved = own + (2 * draws[2] - 1) * (own - points[partners, changed])
    found = points.take(sources, 0)
    inside = np.minimum(np.maximum(moved, problem.lower[changed]), problem.upper[changed])
    found[np.arange(size), changed] = inside
    return found


def recruit(losses: Losses, rng: Random) -> Indices:
    """The onlookers' sources, in proportion to fitness: 1 / (1 + f), or 1 + |f| below zero."""
    size = 1 + np.abs(finite(losses))
    reach: Losses = np.where(losses < 0, size, 1 / size).cumsum()
    sources: Indices = reach[:-1].searchsorted(rng.random(len(losses)) * reach[-1], "right")
    return sources


class BeeColony(Record, frozen=True):
    # Failures after which a source is left; by default, sources times dimensions.
    limit: Annotated[int, Meta(ge=1)] | None = None

    def cost(self, population: int) -> int:
        return 2 * population

    def search(self, problem: Problem, rng: Random) -> Batches:
        points = problem.first_generation(rng)
        losses = yield points
        everyone, failures = np.arange(len(points)), np.zeros(len(points), np.intp)
        while True:
            found = forage(points, everyone, problem, rng)
            failures += 1
            failures[keep_better(points, losses, found, (yield found))] = 0

            sources = recruit(losses, rng)
            found = forage(points, sources, problem, rng)
            new_losses = yield FollowUp(found)
            failures += np.bincount(sources, minlength=len(points))
            improved = new_losses < losses[sources]
            np.minimum.at(losses, sources, new_losses)
            won = improved & (new_losses == losses[sources])  # the best of a source's onlookers
            points[sources[won]], failures[sources[won]] = found[won], 0

            spent = failures.argmax()
            if failures[spent] > (self.limit or points.size):
                scout = problem.sample(1, rng)
                losses[spent] = (yield FollowUp(scout))[0]
                points[spent], failures[spent] = scout[0], 0
