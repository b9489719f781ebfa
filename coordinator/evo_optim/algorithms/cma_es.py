"""CMA-ES, by the cmaes library, in the unit box. It starts afresh once it has converged."""

import numpy as np

from evo_shared.record import Record

from .base import Batches, FollowUp, Problem, Random, require_library

_FEWEST = 4  # with fewer points, the library's learning rates are undefined
_MOST_FULL_DIMENSIONS = 100  # beyond, the covariance is diagonal: a full one costs their cube
_UNIFORM_SPREAD = 12**-0.5


class CmaEs(Record, frozen=True):
    def __post_init__(self) -> None:
        require_library("cmaes")

    def cost(self, population: int) -> int:
        return max(population, _FEWEST)

    def search(self, problem: Problem, rng: Random) -> Batches:
        from cmaes import CMA, SepCMA

        size, dimensions = self.cost(problem.population), len(problem.lower)
        points = problem.first_generation(rng)
        losses = yield points
        if missing := size - len(points):
            more = problem.sample(missing, rng)
            points, losses = np.vstack([points, more]), np.append(losses, (yield FollowUp(more)))
        while True:
            # It begins with the mean and spread of uniform points, so it can learn from them.
            strategy = (CMA if dimensions <= _MOST_FULL_DIMENSIONS else SepCMA)(
                mean=np.full(dimensions, 0.5),
                sigma=_UNIFORM_SPREAD,
                bounds=np.tile([0.0, 1.0], (dimensions, 1)),
                n_max_resampling=10,
                seed=int(rng.integers(2**32)),
                population_size=size,
            )
            unit = problem.to_unit(points)
            while True:
                ranks = np.sort(losses).searchsorted(losses)  # which, unlike losses, are finite
                strategy.tell(list(zip(unit, ranks.tolist(), strict=True)))
                if strategy.should_stop():
                    break
                unit = np.array([strategy.ask() for _ in range(size)])
                losses = yield problem.from_unit(unit)
            points = problem.sample(size, rng)
            losses = yield points
