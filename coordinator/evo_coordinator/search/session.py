"""One coordinator's time on a run: it trains jobs on a farm and stores what comes back."""

import errno
import logging
import sqlite3
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from functools import partial

from evo_coordinator.farm.base import Farm
from evo_coordinator.farm.dispatch import Dispatcher, Finished
from evo_coordinator.folder import OpenRun
from evo_coordinator.ledger import FaultRow, weights_record
from evo_coordinator.records import Stage, Trial
from evo_shared.fault import Fault
from evo_shared.files import write_files
from evo_shared.job import Job
from evo_shared.model import sha256

log = logging.getLogger(__name__)
SAVE_SECONDS = 5.0  # so much of `elapsed` can be lost to a kill


class Session:
    def __init__(
        self, run: OpenRun, farm: Farm, began: float, on_tick: Callable[["Session"], None]
    ) -> None:
        """`began` is on the monotonic clock. `on_tick` is called several times a second."""
        self.run, self.course = run, run.course
        self.name = run.folder.name_on_farm(run.settings)
        images = run.settings.recipe.data.size("train")
        self.dispatcher = Dispatcher(farm, self.name, images, run.settings.limits, self._note_fault)
        self.stage: Stage = "search"
        self.fills_time = False  # a round follows that takes all the time that is left
        self.best_error = next((trial.outcome.error for trial in run.ledger.best(1)), None)
        self.trials = sum(t.trials for t in run.ledger.tallies() if t.stage == "search")
        self.repeats_saved = 0
        self.seconds_per_generation: float | None = None
        self._zero, self._on_tick = began - run.course.elapsed, on_tick
        self._faults: list[FaultRow] = []
        self._batches: list[tuple[int, str]] = []

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._zero

    def note_batch(self, number: int, digest: str) -> None:
        """Stored with the next write, and so no later than the batch's first trial."""
        self._batches.append((number, digest))

    def train(
        self, numbers: Mapping[Job, int], until: float | None
    ) -> Generator[list[Trial], None, None]:
        """Yield trials once they are stored, and an empty list while waiting. Close it to stop."""
        seconds = None if until is None else until - self.elapsed
        with closing(self.dispatcher.run(list(numbers), seconds)) as groups:
            for group in groups:
                trials = [self._trial(finished, numbers[finished.job]) for finished in group]
                digests = {}
                for job, _, (_, weights) in group:
                    if weights is not None:  # on the disk before the ledger says that they exist
                        path = self.run.folder.weights_file(job.id)
                        self.wait_for_space(partial(write_files, path.parent, {path.name: weights}))
                        digests[weights_record(job.id)] = sha256(weights)
                if trials or self._faults or self.elapsed > self.course.elapsed + SAVE_SECONDS:
                    self.save(trials, **digests)
                yield trials
                self._on_tick(self)

    def save(self, trials: list[Trial] | None = None, **records: object) -> None:
        self.wait_for_space(partial(self.write, trials or [], records))

    def write(self, trials: list[Trial], records: Mapping[str, object]) -> None:
        self.course.elapsed = round(self.elapsed, 3)
        everything = {"course": self.course, **records}
        self.run.ledger.write(everything, trials, self._faults, self._batches)
        self._faults, self._batches = [], []

    def wait_for_space(self, write: Callable[[], object]) -> None:
        """An unattended search outlasts a full disk."""
        said = False
        while True:
            try:
                write()
            except (OSError, sqlite3.OperationalError) as error:
                if not _is_full(error):
                    raise
                if not said:
                    log.warning("Waiting for space: the disk of %s is full", self.run.folder.path)
                said = True
                time.sleep(0.5)
                self._on_tick(self)
            else:
                return

    def _trial(self, finished: Finished, number: int) -> Trial:
        job, worker, trained = finished
        generation = self.course.generation if self.stage == "search" else None
        epochs = len(trained.outcome.losses)
        return Trial(
            *(job.id, self.stage, number, generation, job.architecture, epochs),
            *(trained.outcome, worker, round(self.elapsed, 3)),
        )

    def _note_fault(self, job: str, worker: str, fault: Fault) -> None:
        self._faults.append(FaultRow(job, worker, fault.kind, fault.detail, self.elapsed))


def _is_full(error: OSError | sqlite3.OperationalError) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    # SQLite reports a full quota as a failed write.
    return error.sqlite_errorcode in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)
