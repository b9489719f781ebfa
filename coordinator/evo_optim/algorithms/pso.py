"""Particle swarm optimization with a global best, and Clerc and Kennedy's coefficients."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from evo_shared.record import Record

from .base import Batches, Probability, Problem, Random, keep_better

Pull = Annotated[float, Meta(ge=0, le=4)]


class Pso(Record, frozen=True):
    inertia: Probability = 0.7298  # w
    cognitive: Pull = 1.49618  # c1, towards a particle's own best
    social: Pull = 1.49618  # c2, towards the swarm's best
    max_speed: Probability = 0.2  # as a share of the box

    def search(self, problem: Problem, rng: Random) -> Batches:
        points = problem.first_generation(rng)
        bests, losses = points.copy(), (yield points)
        velocities = np.zeros_like(points)
        fastest = np.tile(self.max_speed * problem.width, (problem.population, 1))
        slowest = -fastest
        while True:
            pulls = rng.random((2, *points.shape))
            velocities *= self.inertia
            velocities += self.cognitive * pulls[0] * (bests - points)
            velocities += self.social * pulls[1] * (bests[losses.argmin()] - points)
            velocities = np.minimum(np.maximum(velocities, slowest), fastest)
            wanted = points + velocities
            points = problem.clip(wanted)
            velocities[points != wanted] *= -0.5  # or the swarm would stick to the walls
            keep_better(bests, losses, points, (yield points))
