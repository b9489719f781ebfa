"""A study's folder. Its SQLite file keeps the settings and every finished run."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from evo_lab.studies.results import RunResult
from evo_shared.errors import InputError

Key = tuple[str, str, int]  # a problem, a method and a run's number
FILE = "study.sqlite"
FORMAT = 1  # raise it, too, whenever the same settings would give other results
_SCHEMA = """
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS runs (
    problem TEXT, method TEXT, number INTEGER, run BLOB NOT NULL,
    PRIMARY KEY (problem, method, number)
);
"""
_decode = msgspec.msgpack.Decoder(RunResult).decode  # JSON has no infinity


class Store:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def runs(self) -> dict[Key, RunResult]:
        rows = self._db.execute("SELECT * FROM runs")
        return {(problem, method, number): _decode(run) for problem, method, number, run in rows}

    def add(self, runs: Iterable[tuple[Key, RunResult]]) -> None:
        """Two commands on one folder only repeat each other's work."""
        rows = [(*key, msgspec.msgpack.encode(run)) for key, run in runs]
        with self._db as db:
            db.executemany("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?)", rows)


@contextmanager
def open_store(folder: Path, settings: Mapping[str, object]) -> Iterator[Store]:
    """A setting that the folder has seen before must not have changed."""
    file = folder / FILE
    if folder.is_file() or (not file.exists() and any(folder.glob("*"))):
        raise InputError(f"{folder} is in use; --out names a new or empty folder, or a study's")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(file, timeout=120)) as db:
            db.executescript(_SCHEMA)
            _agree(db, folder, {"format": FORMAT, **settings})
            yield Store(db)
    except sqlite3.OperationalError:
        raise  # a full disk, say, which is not the user's mistake
    except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
        raise InputError(f"cannot read {file}: {error}") from error


def _agree(db: sqlite3.Connection, folder: Path, settings: Mapping[str, object]) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")
        if not db.execute("SELECT 1 FROM runs").fetchone():
            db.execute("DELETE FROM settings")  # a first try that failed binds nobody
        stored = dict(db.execute("SELECT * FROM settings"))
        for name, value in settings.items():
            text = msgspec.json.encode(value, order="sorted").decode()
            if stored.get(name, text) != text:
                raise InputError(
                    f"{folder} holds a study whose {name} is {stored[name]}, not {text}; "
                    "choose another --out"
                )
            db.execute("INSERT OR IGNORE INTO settings VALUES (?, ?)", (name, text))
