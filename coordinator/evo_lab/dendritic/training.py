"""Finds a neuron's weights and thresholds in [-1, 1], by any algorithm or by gradient descent."""

from collections.abc import Callable, Mapping
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from evo_lab.dendritic.objective import Objective
from evo_lab.dendritic.settings import GRADIENT_DESCENT, Budget
from evo_optim.algorithms import ALGORITHMS, make_algorithm
from evo_optim.algorithms.base import Algorithm, Points, Problem
from evo_optim.drivers import spend
from evo_optim.own_code import is_own
from evo_shared.checking import checked, unknown
from evo_shared.errors import InputError
from evo_shared.record import Record

MAX_PARAMETERS = 20_000_000  # of a whole population
WithGradient = Callable[[Points], tuple[float, Points]]
STEP_COST = 3  # evaluations: a gradient takes one pass forward and about two back


class Solution(NamedTuple):
    point: Points
    progress: list[tuple[int, float]]  # evaluations and the least loss, whenever that fell


class GradientDescent(Record, frozen=True):
    """Adam on all rows at once, inside the box that the algorithms search."""

    learning_rate: Annotated[float, Meta(gt=0, le=10)] = 0.03

    def descend(self, with_gradient: WithGradient, point: Points, steps: int) -> Solution:
        best, least, progress = point, np.inf, []
        mean, square = np.zeros_like(point), np.zeros_like(point)
        for step in range(1, steps + 1):
            loss, gradient = with_gradient(point)
            if loss < least:
                best, least = point, loss
                progress.append((step * STEP_COST, loss))
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient * gradient - square)
            rate = self.learning_rate * min(1, 2 * (1 - step / steps))  # falls to 0 in the end
            size = rate * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
            point = np.minimum(np.maximum(point - size * mean / (np.sqrt(square) + 1e-12), -1), 1)
        return Solution(best, progress)


Trainer = Algorithm | GradientDescent


def make_trainer(name: str, parameters: Mapping[str, object]) -> Trainer:
    if name == GRADIENT_DESCENT:
        return checked(parameters, GradientDescent, f"{name} parameter")
    if name not in ALGORITHMS and not is_own(name):
        raise unknown("algorithm", name, [*ALGORITHMS, GRADIENT_DESCENT])
    return make_algorithm(name, parameters)


def train(
    objective: Objective, trainer: Trainer, budget: Budget, starts: Points | None = None
) -> Solution:
    """Gradient descent spends the same budget, from the best of a first generation."""
    bound = np.ones(objective.size)
    problem = Problem(-bound, bound, budget.population, budget.generations, starts)
    if isinstance(trainer, GradientDescent):
        points = problem.first_generation(np.random.default_rng(budget.seed))
        steps = max(1, (budget.evaluations - budget.population) // STEP_COST)
        best_first = points[objective(points).argmin()]
        point, progress = trainer.descend(objective.with_gradient, best_first, steps)
        return Solution(point, [(spent + budget.population, loss) for spent, loss in progress])
    best = spend(budget.evaluations, trainer, problem, lambda at, _: objective(at), budget.seed)
    return Solution(best.point, best.progress)


def require_room(population: int, branches: int, inputs: int) -> None:
    if population * 2 * branches * inputs > MAX_PARAMETERS:
        raise InputError(
            f"{population:,} neurons of {branches:,} branches and {inputs:,} inputs are over the "
            f"limit of {MAX_PARAMETERS:,} parameters"
        )
