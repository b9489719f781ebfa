"""The one loop that drives every algorithm. It owns the budget, stopping and the best so far."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .algorithms.base import Algorithm, FollowUp, Losses, Points, Problem, generations_within

Objective = Callable[[Points, int], Losses]  # points and their generation; the first is 0
StopReason = Literal["generations", "patience", "evaluations"]


@dataclass(frozen=True)
class Stop:
    generations: int
    patience: int | None = None  # generations in a row without a better loss
    evaluations: int | None = None


@dataclass(frozen=True)
class Best:
    point: Points
    loss: float
    evaluations: int
    generation: int  # the last one that ran
    reason: StopReason
    progress: list[tuple[int, float]]  # evaluations and the best loss, after each better batch


def optimize(
    algorithm: Algorithm, problem: Problem, objective: Objective, stop: Stop, seed: int
) -> Best:
    search = algorithm.search(problem, np.random.default_rng(seed))
    batch = next(search)
    best_point, best_loss = problem.lower, np.inf
    generation = improved_in = evaluations = 0
    progress: list[tuple[int, float]] = []
    while True:
        points = batch.points if isinstance(batch, FollowUp) else batch
        if stop.evaluations is not None:
            points = points[: stop.evaluations - evaluations]
        losses = np.fmin(objective(points, generation), np.inf)  # NaN becomes infinity
        evaluations += len(points)
        leader = losses.argmin()
        if losses[leader] < best_loss or not progress:
            best_point, best_loss, improved_in = points[leader].copy(), losses[leader], generation
            progress.append((evaluations, float(best_loss)))

        reason: StopReason
        if evaluations == stop.evaluations:
            reason = "evaluations"
            break
        batch = search.send(losses)
        if isinstance(batch, FollowUp):
            continue
        if generation >= stop.generations:
            reason = "generations"
            break
        if stop.patience and generation - improved_in >= stop.patience:
            reason = "patience"
            break
        generation += 1
    return Best(best_point, float(best_loss), evaluations, generation, reason, progress)


def spend(
    evaluations: int, algorithm: Algorithm, problem: Problem, objective: Objective, seed: int
) -> Best:
    """Exactly so many evaluations, with the algorithm's schedules laid out over them."""
    generations = generations_within(evaluations, algorithm, problem.population)
    stop = Stop(generations=evaluations, evaluations=evaluations)
    return optimize(algorithm, replace(problem, generations=generations), objective, stop, seed)
