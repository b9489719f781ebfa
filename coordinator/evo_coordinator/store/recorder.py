"""Writes what a coordinator learns to its run's folder."""

import errno
import logging
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from evo_coordinator.store.folder import OpenRun
from evo_coordinator.store.ledger import FaultRow, weights_record
from evo_coordinator.store.records import Trial
from evo_shared.files import write_files
from evo_shared.model import sha256
from evo_shared.protocol.fault import Fault

log = logging.getLogger(__name__)
SAVE_SECONDS = 5.0  # so much of a run's elapsed time can be lost to a kill


class Recorder:
    """What is noted goes into the ledger with the next write, in the same transaction."""

    def __init__(
        self, run: OpenRun, elapsed: Callable[[], float], waiting: Callable[[], None]
    ) -> None:
        self._run, self._elapsed, self._waiting = run, elapsed, waiting
        self._faults: list[FaultRow] = []
        self._batches: list[tuple[int, str]] = []

    def note_batch(self, number: int, digest: str) -> None:
        self._batches.append((number, digest))

    def note_fault(self, job: str, worker: str, fault: Fault) -> None:
        self._faults.append(FaultRow(job, worker, fault.kind, fault.detail, self._elapsed()))

    def store(self, trials: Sequence[Trial], weights: Mapping[str, bytes]) -> None:
        """Weights, by their job, are on the disk before the ledger says that they exist."""
        for job, content in weights.items():
            path = self._run.folder.weights_file(job)
            self.wait_for_space(partial(write_files, path.parent, {path.name: content}))
        if trials or self._faults or self._elapsed() > self._run.state.elapsed + SAVE_SECONDS:
            digests = {weights_record(job): sha256(content) for job, content in weights.items()}
            self.wait_for_space(partial(self.write, trials, digests))

    def save(self, **records: object) -> None:
        self.wait_for_space(partial(self.write, [], records))

    def write(self, trials: Sequence[Trial], records: Mapping[str, object]) -> None:
        self._run.state.elapsed = round(self._elapsed(), 3)
        everything = {"course": self._run.state, **records}
        self._run.ledger.write(everything, trials, self._faults, self._batches)
        self._faults, self._batches = [], []

    def wait_for_space(self, write: Callable[[], None]) -> None:
        """An unattended search outlasts a full disk."""
        said = False
        while True:
            try:
                return write()
            except (OSError, sqlite3.OperationalError) as error:
                if not _is_full(error):
                    raise
                if not said:
                    log.warning("Waiting for space: the disk of %s is full", self._run.folder.path)
                said = True
                time.sleep(0.5)
                self._waiting()


def _is_full(error: OSError | sqlite3.OperationalError) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    # SQLite reports a full quota as a failed write.
    return error.sqlite_errorcode in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)
