"""A run's SQLite file: the only source of truth about it."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from evo_coordinator.store.records import Stage, Trial
from evo_shared.errors import InputError
from evo_shared.protocol.job import ModelDescription, Outcome

FORMAT = 1
_SCHEMA = f"""
PRAGMA user_version = {FORMAT};
CREATE TABLE records (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE batches (number INTEGER PRIMARY KEY, digest TEXT NOT NULL);
CREATE TABLE trials (
    job TEXT PRIMARY KEY, stage TEXT NOT NULL, number INTEGER NOT NULL, generation INTEGER,
    status TEXT NOT NULL, error REAL, seconds REAL NOT NULL, hardware TEXT,
    epochs INTEGER NOT NULL, worker TEXT NOT NULL, elapsed REAL NOT NULL,
    architecture TEXT NOT NULL, outcome TEXT NOT NULL
);
CREATE TABLE faults (
    job TEXT NOT NULL, worker TEXT NOT NULL, kind TEXT NOT NULL, detail TEXT NOT NULL,
    elapsed REAL NOT NULL
);
"""
_TRIAL = "job, stage, number, generation, architecture, epochs, outcome, worker, elapsed"
_BEST = "stage = 'search' AND status = 'ok' ORDER BY error, number"
_architecture = msgspec.json.Decoder(ModelDescription).decode
_outcome = msgspec.json.Decoder(Outcome).decode
T = TypeVar("T")


class FaultRow(NamedTuple):
    job: str
    worker: str
    kind: str
    detail: str
    elapsed: float


class Tally(NamedTuple):
    stage: Stage
    status: str
    hardware: str | None
    trials: int
    seconds: float


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path
        # The default rollback journal, because WAL mode is unsafe on NFS.
        self._db = sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True, timeout=120)
        try:
            [(found,)] = self._query("PRAGMA user_version")
            if found != FORMAT:
                raise InputError(
                    f"{path} has format {found}, and this evofarm reads format {FORMAT}"
                    + ("; upgrade evofarm" if found > FORMAT else "")
                )
        except InputError:
            self.close()
            raise

    @staticmethod
    def create(path: Path, **records: object) -> None:
        """The file appears whole or not at all."""
        partial = path.with_name(path.name + ".partial")
        partial.unlink(missing_ok=True)
        with closing(sqlite3.connect(partial)) as db, db:
            db.executescript(_SCHEMA)
            _put_records(db, records)
        partial.replace(path)

    def close(self) -> None:
        self._db.close()

    def write(
        self,
        records: Mapping[str, object],
        trials: Sequence[Trial] = (),
        faults: Sequence[FaultRow] = (),
        batches: Sequence[tuple[int, str]] = (),
    ) -> None:
        """One transaction. A trial that was trained again replaces the first."""
        with self._db as db:
            _put_records(db, records)
            db.executemany(f"REPLACE INTO trials VALUES ({','.join('?' * 13)})", map(_row, trials))
            db.executemany("INSERT INTO faults VALUES (?, ?, ?, ?, ?)", faults)
            db.executemany("INSERT INTO batches VALUES (?, ?)", batches)

    def record(self, name: str, kind: type[T]) -> T | None:
        rows = self._query("SELECT value FROM records WHERE name = ? AND value != 'null'", name)
        with self._reading():
            return msgspec.json.decode(rows[0][0], type=kind) if rows else None

    def weights_digest(self, job: str) -> str | None:
        return self.record(weights_record(job), str)

    def search_size(self) -> int:
        [(trials,)] = self._query("SELECT count(*) FROM trials WHERE stage = 'search'")
        return int(trials)

    def batch_digests(self) -> list[str]:
        return [digest for (digest,) in self._query("SELECT digest FROM batches ORDER BY number")]

    def search_outcomes(self) -> dict[str, Outcome]:
        rows = self._query("SELECT job, outcome FROM trials WHERE stage = 'search'")
        with self._reading():
            return {job: _outcome(outcome) for job, outcome in rows}

    def ranking(self) -> Iterator[tuple[ModelDescription, float]]:
        """Every network that the search trained to the end, with its error, the best first."""
        rows = self._query(f"SELECT architecture, error FROM trials WHERE {_BEST}")
        with self._reading():
            yield from ((_architecture(network), error) for network, error in rows)

    def trials(self, stage: Stage) -> list[Trial]:
        """In an order that does not depend on who finished first."""
        return self._trials("stage = ? ORDER BY number, job", stage)

    def best(self, count: int) -> list[Trial]:
        """The search's best networks. They are distinct, since equal ones train once."""
        return self._trials(f"{_BEST} LIMIT ?", count)

    def find(self, jobs: Iterable[str]) -> dict[str, Trial]:
        return {trial.job: trial for job in jobs for trial in self._trials("job = ?", job)}

    def faults(self) -> list[FaultRow]:
        return [FaultRow(*row) for row in self._query("SELECT * FROM faults ORDER BY rowid")]

    def fault_counts(self) -> dict[str, int]:
        return dict(self._query("SELECT kind, count(*) FROM faults GROUP BY kind"))

    def tallies(self) -> list[Tally]:
        groups = "stage, status, hardware"
        query = f"SELECT {groups}, count(*), sum(seconds) FROM trials GROUP BY {groups}"
        return [Tally(*row) for row in self._query(query)]

    def _trials(self, where: str, *values: object) -> list[Trial]:
        rows = self._query(f"SELECT {_TRIAL} FROM trials WHERE {where}", *values)
        with self._reading():
            return [
                Trial(job, stage, number, born, _architecture(net), epochs, _outcome(out), *rest)
                for job, stage, number, born, net, epochs, out, *rest in rows
            ]

    def _query(self, query: str, *values: object) -> list[Any]:
        with self._reading():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            raise InputError(f"cannot read {self._path}: {error}") from error


def weights_record(job: str) -> str:
    """The name of the record that holds the SHA-256 of a trial's weights."""
    return f"weights/{job}"


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _put_records(db: sqlite3.Connection, records: Mapping[str, object]) -> None:
    rows = [(name, _json(value)) for name, value in records.items()]
    db.executemany("REPLACE INTO records VALUES (?, ?)", rows)


def _row(trial: Trial) -> tuple[object, ...]:
    outcome = trial.outcome
    hardware = f"{outcome.device}, {outcome.precision}, torch {outcome.torch}"
    return (
        *(trial.job, trial.stage, trial.number, trial.generation),
        *(outcome.status, outcome.error, outcome.seconds, hardware if outcome.device else None),
        *(trial.epochs, trial.worker, trial.elapsed, _json(trial.architecture), _json(outcome)),
    )
