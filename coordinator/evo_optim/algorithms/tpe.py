"""The tree-structured Parzen estimator, by Optuna, with its defaults."""

import warnings

import numpy as np

from evo_shared.record import Record

from .base import Batches, Problem, Random, require_library


class Tpe(Record, frozen=True):
    def __post_init__(self) -> None:
        require_library("optuna")

    def search(self, problem: Problem, rng: Random) -> Batches:
        import optuna

        points = problem.first_generation(rng)
        losses = yield points
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            # The liar keeps the points of one batch apart.
            sampler = optuna.samplers.TPESampler(seed=int(rng.integers(2**32)), constant_liar=True)
        study = optuna.create_study(sampler=sampler)
        box: dict[str, optuna.distributions.BaseDistribution] = {
            f"x{n}": optuna.distributions.FloatDistribution(0, 1) for n in range(points.shape[1])
        }
        for point, loss in zip(problem.to_unit(points).clip(0, 1), losses.tolist(), strict=True):
            values = dict(zip(box, point.tolist(), strict=True))
            study.add_trial(optuna.create_trial(params=values, distributions=box, value=loss))
        while True:
            trials = [study.ask(box) for _ in range(problem.population)]
            unit = np.array([list(map(trial.params.get, box)) for trial in trials])
            losses = yield problem.from_unit(unit)
            for trial, loss in zip(trials, losses.tolist(), strict=True):
                study.tell(trial, loss)
