"""A researcher's own algorithm, held to the contract that the others keep."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evo_optim import own_code
from evo_shared.checking import checked
from evo_shared.errors import InputError

from .base import Batches, FollowUp, Losses, Points, Problem, Random


class OwnAlgorithm:
    def __init__(self, name: str, parameters: Mapping[str, object]) -> None:
        self._name, kind = name, own_code.load(name)
        if not (isinstance(kind, type) and hasattr(kind, "search")):
            raise InputError(f"{name} is not a class with a method search(self, problem, rng)")
        with own_code.blamed(name):
            self.inner: Any = checked(parameters, kind, f"{name} parameter")

    def cost(self, population: int) -> int:
        with own_code.blamed(self._name):
            return max(1, int(getattr(self.inner, "cost", int)(population)))

    def search(self, problem: Problem, rng: Random) -> Batches:
        with own_code.blamed(self._name):
            search = self.inner.search(problem, rng)
            if not hasattr(search, "send"):
                raise InputError(f"{self._name}: search has to run `losses = yield points`")
            losses: Losses | None = None
            while True:
                try:
                    batch = search.send(losses)
                except StopIteration:
                    raise InputError(f"{self._name} ended; it has to yield until closed") from None
                if isinstance(batch, FollowUp):
                    losses = yield FollowUp(self._checked(batch.points, problem))
                else:
                    losses = yield self._checked(batch, problem)

    def _checked(self, batch: object, problem: Problem) -> Points:
        points, dimensions = np.asarray(batch, np.float64), len(problem.lower)
        if points.shape[1:] != (dimensions,) or not len(points):
            raise InputError(
                f"{self._name} yielded shape {points.shape}, not rows of {dimensions} coordinates"
            )
        if (problem.clip(points) != points).any():
            raise InputError(f"{self._name} yielded NaN or left the box; use problem.clip(points)")
        return points
