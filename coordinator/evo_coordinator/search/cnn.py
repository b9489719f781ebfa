"""The CNN search. It always starts from its seed, and the ledger answers what it already knows."""

import time
from contextlib import closing

import numpy as np

from evo_coordinator.algorithms import make_algorithm
from evo_coordinator.algorithms.base import Losses, Points
from evo_coordinator.search.candidates import Candidates
from evo_coordinator.search.loop import Stop, optimize
from evo_coordinator.search.race import Race
from evo_coordinator.search.session import Session
from evo_coordinator.words import command
from evo_shared.architecture import Architecture
from evo_shared.errors import InputError
from evo_shared.job import TRAINER_VERSION, Job, digest


class _TimeIsUp(Exception):
    pass


def search(session: Session) -> None:
    settings, course = session.run.settings, session.course
    if settings.trainer != TRAINER_VERSION:
        raise _cannot_continue(session, f"its trials are from trainer version {settings.trainer}")
    algorithm = make_algorithm(settings.algorithm, settings.parameters)
    candidates = Candidates(session)
    objective = _Objective(session, candidates)
    stop = Stop(course.generations, course.patience, settings.evaluations)
    try:
        best = optimize(algorithm, candidates.problem, objective, stop, settings.recipe.seed)
        course.stopped_by = best.reason
    except _TimeIsUp:
        course.stopped_by = "time"
    session.save()


class _Objective:
    def __init__(self, session: Session, candidates: Candidates) -> None:
        self._session, self._decode = session, candidates.decode
        recipe = session.run.settings.recipe
        self._race = Race(recipe.rungs, recipe.data.size("validation"))
        self._outcomes = session.run.ledger.search_outcomes()
        # A network runs one race, against the bars of the batch in which it first appears.
        self._job_ids: dict[Architecture, str] = {}
        self._digests = session.run.ledger.batch_digests()
        self._batches = self._candidates = 0
        self._first_trained: tuple[int, float] | None = None  # a generation and when it began

    def __call__(self, points: Points, generation: int) -> Losses:
        session, course = self._session, self._session.course
        networks, rungs = self._decode(points, generation), self._race.rungs()
        entered: list[str] = []
        missing: dict[Job, int] = {}
        for number, network in enumerate(networks, self._candidates):
            if network not in self._job_ids:
                job = session.run.settings.recipe.job(network, rungs)
                self._job_ids[network] = job_id = job.id
                entered.append(job_id)
                if job_id not in self._outcomes:
                    missing[job] = number
        ids = [self._job_ids[network] for network in networks]
        is_new = self._check_batch(digest(ids))
        course.generation = max(course.generation, generation)
        self._candidates += len(ids)
        course.candidates = max(course.candidates, self._candidates)
        if is_new:
            session.repeats_saved += len(ids) - len(missing)
        if missing:
            self._time_generation(generation)
            self._train(missing)
        self._race.learn(self._outcomes[job_id] for job_id in entered)
        return np.array([self._race.loss(self._outcomes[job_id]) for job_id in ids])

    def _check_batch(self, batch_digest: str) -> bool:
        number = self._batches
        self._batches += 1
        if number >= len(self._digests):
            if self._time_is_up():
                raise _TimeIsUp
            self._session.note_batch(number, batch_digest)
            return True
        if self._digests[number] != batch_digest:
            cause = f"replaying its algorithm gives other networks in batch {number}"
            raise _cannot_continue(self._session, cause)
        return False

    def _train(self, missing: dict[Job, int]) -> None:
        session, left = self._session, len(missing)
        with closing(session.train(missing, session.course.search_until)) as groups:
            for trials in groups:
                left -= len(trials)
                session.trials += len(trials)
                for trial in trials:
                    self._outcomes[trial.job], error = trial.outcome, trial.outcome.error
                    if error is not None and (
                        session.best_error is None or error < session.best_error
                    ):
                        session.best_error = error
                if left and self._time_is_up():
                    raise _TimeIsUp

    def _time_is_up(self) -> bool:
        """Never before one network has trained, since there would be nothing to show."""
        session, until = self._session, self._session.course.search_until
        return until is not None and session.elapsed >= until and session.best_error is not None

    def _time_generation(self, generation: int) -> None:
        first, began = self._first_trained = self._first_trained or (generation, time.monotonic())
        if generation > first:
            self._session.seconds_per_generation = (time.monotonic() - began) / (generation - first)


def _cannot_continue(session: Session, cause: str) -> InputError:
    made_with = ", ".join(f"{k} {v}" for k, v in session.run.settings.versions.items())
    path = session.run.folder.path
    return InputError(
        f"the search in {path} cannot go on: {cause}. Resume it with {made_with}, "
        f"or keep what it found with `{command('finalize', path)}`"
    )
