"""Makes the runs that a study's folder lacks, on all cores."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from evo_coordinator.data.processes import Pool
from evo_lab.studies.results import Results, RunResult
from evo_lab.studies.store import Key, Store, open_store
from evo_shared.errors import InputError
from evo_shared.process.machine import usable_cores

MakeRun = Callable[[str, str, int], RunResult]  # of a problem, a method and a number; picklable
MAX_RUNS = 200_000  # about 2 GB of curves
_SAVE_EVERY = 1.0  # seconds


def run_seed(seed: int, *numbers: int) -> int:
    """Studies with neighbouring seeds share no run."""
    return int(np.random.SeedSequence(seed, spawn_key=numbers).generate_state(1, np.uint64)[0])


def study_pool(workers: int | None) -> closing[Pool]:
    return closing(Pool(workers or usable_cores(), "makes a study's runs"))


def run_study(
    folder: Path,
    settings: Mapping[str, object],
    runner: MakeRun,
    cells: Iterable[tuple[str, str]],
    runs: int,
    pool: Pool,
) -> Results:
    """`runs` runs of each problem and method in `cells`.

    The settings are all that decides a run, besides its key. A later call may add cells and runs.
    """
    cells = list(dict.fromkeys(cells))
    if len(cells) * runs > MAX_RUNS:
        raise InputError(f"a study has at most {MAX_RUNS:,} runs, not {len(cells) * runs:,}")
    # Every cell's first run comes first, so that a mistake in any of them shows early.
    keys = [(*cell, 0) for cell in cells] + [(*cell, n) for cell in cells for n in range(1, runs)]
    with open_store(folder, settings) as store:
        done = store.runs()
        if missing := [key for key in keys if key not in done]:
            _make(runner, missing, store, pool)
            done = store.runs()
    results: Results = {}
    for problem, method in cells:
        results.setdefault(problem, {})[method] = [done[problem, method, n] for n in range(runs)]
    return results


def _make(runner: MakeRun, keys: list[Key], store: Store, pool: Pool) -> None:
    from rich.console import Console
    from rich.progress import track

    unsaved: list[tuple[Key, RunResult]] = []
    save_at, console = 0.0, Console(stderr=True)
    finished = pool.map_unordered(partial(_run, runner), keys)
    try:
        for position, run in track(finished, f"{len(keys):,} runs", len(keys), console=console):
            unsaved.append((keys[position], run))
            if time.monotonic() > save_at:
                store.add(unsaved)
                unsaved, save_at = [], time.monotonic() + _SAVE_EVERY
    finally:
        store.add(unsaved)


def _run(runner: MakeRun, key: Key) -> RunResult:
    return runner(*key)
