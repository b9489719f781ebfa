"""The search. It always starts from its seed, and the ledger answers what it already knows."""

import time
from contextlib import closing

import numpy as np

from evo_coordinator.run.coordinator import Coordinator
from evo_coordinator.run.pruning import Pruner
from evo_coordinator.store.folder import OpenRun
from evo_coordinator.words import command
from evo_optim.algorithms import make_algorithm
from evo_optim.algorithms.base import Losses, Points, Problem
from evo_optim.drivers import Stop, optimize
from evo_shared.errors import InputError
from evo_shared.protocol.job import TRAINER_VERSION, Job, ModelDescription, digest


class _TimeIsUp(Exception):
    pass


def search(coordinator: Coordinator) -> None:
    run, preset = coordinator.run, coordinator.preset
    settings, state, coordinator.round = run.settings, run.state, None
    if settings.trainer != TRAINER_VERSION:
        raise _cannot_continue(run, f"its trials are from trainer version {settings.trainer}")
    algorithm = make_algorithm(settings.algorithm, settings.parameters)
    upper = preset.space.narrowed(settings.genes).levels.astype(np.float64)
    starts = preset.starting_points(settings)
    problem = Problem(np.zeros_like(upper), upper, settings.population, settings.schedule, starts)
    stop = Stop(state.generations, state.patience, settings.evaluations)
    try:
        best = optimize(algorithm, problem, _Objective(coordinator), stop, settings.recipe.seed)
        state.stopped_by = best.reason
    except _TimeIsUp:
        state.stopped_by = "time"
    coordinator.recorder.save()


class _Objective:
    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator, self._run = coordinator, coordinator.run
        recipe = self._run.settings.recipe
        self._pruner = Pruner(recipe.rungs, recipe.data.size("validation"))
        self._outcomes = self._run.ledger.search_outcomes()
        # A network trains once, with the pruning thresholds of the batch in which it first appears.
        self._job_ids: dict[ModelDescription, str] = {}
        self._digests = self._run.ledger.batch_digests()
        self._batches = self._candidates = 0
        self._first_trained: tuple[int, float] | None = None  # a generation and when it began

    def __call__(self, points: Points, generation: int) -> Losses:
        coordinator, state = self._coordinator, self._run.state
        networks = coordinator.preset.decode(self._run, points, generation)
        rungs = self._pruner.rungs()
        entered: list[str] = []
        missing: dict[Job, int] = {}
        for number, network in enumerate(networks, self._candidates):
            if network not in self._job_ids:
                job = self._run.settings.recipe.job(network, rungs)
                self._job_ids[network] = job_id = job.id
                entered.append(job_id)
                if job_id not in self._outcomes:
                    missing[job] = number
        ids = [self._job_ids[network] for network in networks]
        is_new = self._check_batch(digest(ids))
        state.generation = max(state.generation, generation)
        self._candidates += len(ids)
        state.candidates = max(state.candidates, self._candidates)
        if is_new:
            coordinator.repeats_saved += len(ids) - len(missing)
        if missing:
            self._time_generation(generation)
            self._train(missing)
        self._pruner.learn(self._outcomes[job_id] for job_id in entered)
        return np.array([self._pruner.loss(self._outcomes[job_id]) for job_id in ids])

    def _check_batch(self, batch_digest: str) -> bool:
        number = self._batches
        self._batches += 1
        if number >= len(self._digests):
            if self._time_is_up():
                raise _TimeIsUp
            self._coordinator.recorder.note_batch(number, batch_digest)
            return True
        if self._digests[number] != batch_digest:
            cause = f"replaying its algorithm gives other networks in batch {number}"
            raise _cannot_continue(self._run, cause)
        return False

    def _train(self, missing: dict[Job, int]) -> None:
        left = len(missing)
        with closing(self._coordinator.train(missing, self._run.state.search_until)) as groups:
            for trials in groups:
                left -= len(trials)
                self._outcomes |= {trial.job: trial.outcome for trial in trials}
                if left and self._time_is_up():
                    raise _TimeIsUp

    def _time_is_up(self) -> bool:
        """Never before one network has trained, since there would be nothing to show."""
        left = self._coordinator.clock.left(self._run.state.search_until)
        return left is not None and left <= 0 and self._coordinator.best_error is not None

    def _time_generation(self, generation: int) -> None:
        first, began = self._first_trained = self._first_trained or (generation, time.monotonic())
        if generation > first:
            seconds = time.monotonic() - began
            self._coordinator.seconds_per_generation = seconds / (generation - first)


def _cannot_continue(run: OpenRun, cause: str) -> InputError:
    made_with = ", ".join(f"{k} {v}" for k, v in run.settings.versions.items())
    path = run.folder.path
    return InputError(
        f"the search in {path} cannot go on: {cause}. Resume it with {made_with}, "
        f"or keep what it found with `{command('finalize', path)}`"
    )
