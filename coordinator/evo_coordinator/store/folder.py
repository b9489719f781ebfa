"""A run's folder: where each file lies, and who may write to it."""

import fcntl
import logging
import socket
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path

import msgspec

from evo_coordinator.store.ledger import Ledger
from evo_coordinator.store.records import Finals, RunState, Settings
from evo_coordinator.words import command
from evo_shared.errors import DamagedFileError, InputError
from evo_shared.model import CARD_FILE, read_card
from evo_shared.protocol.dataset import file_digest
from evo_shared.protocol.job import digest

log = logging.getLogger(__name__)
# What a start that was killed before it had a ledger can have left behind.
_LEFTOVERS = {"lock", "dataset.npz", "sources.json"} | {
    f"ledger.sqlite.partial{suffix}" for suffix in ("", "-journal")
}


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.ledger_file = path / "ledger.sqlite"
        self.dataset_file = path / "dataset.npz"
        self.sources_file = path / "sources.json"
        self.model = path / "model"
        self.previous_model = path / "previous-model"
        self.report_file = path / "report.html"
        self._lock_file = path / "lock"

    def weights_file(self, job: str) -> Path:
        return self.path / "weights" / f"{job}.safetensors"

    @property
    def holds_run(self) -> bool:
        return self.ledger_file.exists()

    @property
    def report_is_current(self) -> bool:
        report, card = self.report_file, self.model / CARD_FILE
        return report.exists() and card.exists() and report.stat().st_mtime >= card.stat().st_mtime

    def name_on_farm(self, settings: Settings) -> str:
        """The same after a resume, which picks up waiting results, but not for a copy."""
        return digest((socket.gethostname(), repr(self.path.resolve()), settings.started))[:12]

    def require_unused(self) -> None:
        if self.holds_run:
            raise InputError(
                f"{self.path} already holds a run; choose another --out, "
                f"or continue it with `{command('resume', self.path)}`"
            )
        if self.path.is_file():
            raise InputError(f"{self.path} is a file; --out names a new or empty folder")
        names = {entry.name for entry in self.path.glob("*")} - {"lost+found"}
        if names and not ("lock" in names and names <= _LEFTOVERS):
            raise InputError(f"{self.path} is not empty; --out names a new or empty folder")

    def require_run(self) -> None:
        if not self.holds_run:
            raise InputError(f"{self.path} holds no run: it has no {self.ledger_file.name}")

    def make_private(self) -> None:
        """It holds the user's pictures. Root can still read it, as for a service's status."""
        try:
            self.path.chmod(0o700)
        except PermissionError:  # somebody else's folder, or a file system without modes
            log.warning("%s cannot be made private, so others may read its pictures.", self.path)

    @contextmanager
    def model_lock(self) -> Iterator[None]:
        """Held while the model's files are written, which `export` may do beside a coordinator."""
        with (self.path / "model.lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Held by the one coordinator. The kernel frees it however the process ends."""
        with self._lock_file.open("a") as file:
            for _ in range(5):  # `in_use` holds it for an instant
                if _try_lock(file.fileno(), fcntl.LOCK_EX):
                    break
                time.sleep(0.05)
            else:
                raise InputError(f"another coordinator is running on {self.path}")
            yield

    @property
    def in_use(self) -> bool:
        if not self._lock_file.exists():
            return False
        with self._lock_file.open() as file:
            return not _try_lock(file.fileno(), fcntl.LOCK_SH)

    def sources(self) -> dict[str, list[str]] | None:
        """The file that each image of each split came from, if it came from one."""
        if not self.sources_file.exists():
            return None
        try:
            return msgspec.json.decode(self.sources_file.read_bytes(), type=dict[str, list[str]])
        except (msgspec.DecodeError, UnicodeError) as error:
            raise DamagedFileError(f"{self.sources_file} is damaged: {error}") from error

    @contextmanager
    def open(self) -> Iterator["OpenRun"]:
        self.require_run()
        with closing(Ledger(self.ledger_file)) as ledger:
            settings, state = ledger.record("settings", Settings), ledger.record("course", RunState)
            if settings is None or state is None:
                raise InputError(f"{self.ledger_file} is not the ledger of a run")
            yield OpenRun(self, ledger, settings, state)


@dataclass(frozen=True)
class OpenRun:
    folder: RunFolder
    ledger: Ledger
    settings: Settings
    state: RunState

    @property
    def finals(self) -> Finals | None:
        """Those of the model in RUN/model, also while that is being replaced."""
        if coming := self.ledger.record("next_finals", Finals):
            with suppress(InputError):
                if read_card(self.folder.model).sha256 == coming.sha256:
                    return coming
        return self.ledger.record("finals", Finals)

    @property
    def is_finalized(self) -> bool:
        """The model was chosen from all the trials that there are."""
        finals = self.finals
        return finals is not None and finals.plan.searched == self.ledger.search_size()

    def require_dataset(self) -> None:
        file = self.folder.dataset_file
        if not file.exists() or file_digest(file) != self.settings.recipe.dataset:
            fate = "has changed since the run began" if file.exists() else "is missing"
            raise DamagedFileError(
                f"{file} {fate}; copy it from a backup, or from a new run on the same data"
            )


def new_dated_folder(prefix: str = "") -> Path:
    """It is made at once, so that two commands in one second do not share it.

    Only its owner can read it, since it will hold their data.
    """
    name = f"runs/{prefix}{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in count(1):
        path = Path(name if attempt == 1 else f"{name}-{attempt}")
        with suppress(FileExistsError):
            path.mkdir(0o700, parents=True)
            break
    return path


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
