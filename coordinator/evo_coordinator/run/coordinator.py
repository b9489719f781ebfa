"""Has a run's jobs trained: the dispatcher sends them, the recorder stores, and listeners hear."""

import logging
import signal
import sqlite3
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import NamedTuple

from evo_coordinator.durations import makespan
from evo_coordinator.farm.base import OpenFarm
from evo_coordinator.farm.dispatch import Dispatcher, Finished
from evo_coordinator.presets import PRESETS
from evo_coordinator.run.progress import Clock, Listener, Progress
from evo_coordinator.store.folder import OpenRun
from evo_coordinator.store.recorder import Recorder
from evo_coordinator.store.records import FarmChoice, FinalPlan, Stage, Trial
from evo_coordinator.words import command
from evo_shared.protocol.job import Job

log = logging.getLogger(__name__)
PROGRESS_SECONDS = 0.25


class Services(NamedTuple):
    """What a coordinator needs besides its run."""

    open_farm: OpenFarm
    farm: FarmChoice  # for the next resume
    listeners: Sequence[Listener]


class Coordinator:
    def __init__(self, run: OpenRun, services: Services, began: float) -> None:
        """`began` is when the command did, on the monotonic clock."""
        recipe, self._name = run.settings.recipe, run.folder.name_on_farm(run.settings)
        self.run, self.preset = run, PRESETS[run.settings.preset]
        self.clock = Clock(began - run.state.elapsed)
        self.recorder = Recorder(run, lambda: self.clock.elapsed, self._tick)
        self._farm = farm = services.open_farm(self._name, run.folder.dataset_file, recipe.dataset)
        images, limits = recipe.data.size("train"), run.settings.limits
        self._dispatcher = Dispatcher(farm, self._name, images, limits, self.recorder.note_fault)
        self._listeners, self._told_at, self._interrupted = services.listeners, -1.0, False
        self._trials = run.ledger.search_size()
        self.round: FinalPlan | None = None  # of the final stage, once that has begun
        self.best_error = next((trial.outcome.error for trial in run.ledger.best(1)), None)
        self.repeats_saved = 0
        self.seconds_per_generation: float | None = None

    @property
    def slots(self) -> int:
        return self._farm.state.slots

    @property
    def _stage(self) -> Stage:
        return "final" if self.round else "search"

    def train(
        self, numbers: Mapping[Job, int], until: float | None
    ) -> Generator[list[Trial], None, None]:
        """Yield trials once they are stored, and an empty list while waiting. Close it to stop."""
        with closing(self._dispatcher.run(list(numbers), self.clock.left(until))) as groups:
            for group in groups:
                trials = [self._trial(finished, numbers[finished.job]) for finished in group]
                weights = {job.id: trained.weights for job, _, trained in group if trained.weights}
                self.recorder.store(trials, weights)
                if not self.round:
                    self._trials += len(trials)
                    errors = [self.best_error, *(trial.outcome.error for trial in trials)]
                    self.best_error = min((e for e in errors if e is not None), default=None)
                yield trials
                self._tick()

    def interrupt(self, *_: object) -> None:
        """The first Ctrl-C or SIGTERM waits until finished trials are stored. A second does not."""
        if self._interrupted:
            raise KeyboardInterrupt
        self._interrupted = True

    def _trial(self, finished: Finished, number: int) -> Trial:
        job, worker, (outcome, _) = finished
        generation = None if self.round else self.run.state.generation
        return Trial(
            *(job.id, self._stage, number, generation, job.architecture, len(outcome.losses)),
            *(outcome, worker, round(self.clock.elapsed, 3)),
        )

    def _tick(self) -> None:
        if self._interrupted:
            raise KeyboardInterrupt
        if self.clock.elapsed < self._told_at + PROGRESS_SECONDS:
            return
        state, dispatcher, self._told_at = self.run.state, self._dispatcher, self.clock.elapsed
        jobs, workers = dispatcher.unfinished, self._farm.state.running.copy()
        left, limited = self._seconds_left(), state.until is not None
        progress = Progress(
            *(self._name, self._stage, self._told_at, left, limited),
            *(state.generation, state.generations, self._trials, self.best_error),
            *(self.repeats_saved, len(jobs), dispatcher.finished, dispatcher.retries),
            [(worker, jobs[job].architecture) for job, worker in workers.items() if job in jobs],
            self._farm.state,
        )
        for listener in self._listeners:
            listener(progress)

    def _seconds_left(self) -> float:
        state, settings, dispatcher = self.run.state, self.run.settings, self._dispatcher
        seconds = makespan(
            map(dispatcher.estimate.seconds, dispatcher.unfinished.values()), self.slots
        )
        if not self.round:
            generations = state.generations - state.generation
            if settings.evaluations is not None:
                generations = min(generations, (settings.evaluations - 1) // settings.population)
            seconds += generations * (self.seconds_per_generation or seconds)
        left = self.clock.left(state.until)
        if left is None or left <= 0:
            return seconds
        # The round after a preliminary one takes all the time that is left.
        return left if self.round and self.round.preliminary else min(seconds, left)


@contextmanager
def coordinating(run: OpenRun, services: Services, began: float) -> Iterator[Coordinator]:
    coordinator = Coordinator(run, services, began)
    try:
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    previous = signal.signal(number, coordinator.interrupt)
                    stack.callback(signal.signal, number, previous)
            yield coordinator
    except KeyboardInterrupt:
        with suppress(sqlite3.Error):
            coordinator.recorder.write([], {})
        log.warning("Stopped. Continue with: %s", command("resume", run.folder.path))
        raise
