"""A run from its start to its report. Each command enters this one state machine somewhere.

    start ──> searching ──> final round ──> finalized ──> report
                  ^          ^   │    ^         │
                  │          └───┘    │         │
                  │       next round  └─ finalize
                  └─── resume with more time or generations

The ledger holds the state. A search has ended once `stopped_by` is set, a round is under way while
there is a `plan`, and the run is finalized while its `finals` come from all of its trials. So after
any stop, `resume` goes on from there.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from evo_coordinator.data.loaded import Loaded
from evo_coordinator.presets.base import best, plan_of
from evo_coordinator.run.coordinator import Coordinator, Services, coordinating
from evo_coordinator.run.creating import create_run
from evo_coordinator.run.final_stage import train_round
from evo_coordinator.run.request import Request
from evo_coordinator.run.search import search
from evo_coordinator.store import models
from evo_coordinator.store.folder import OpenRun, RunFolder, new_dated_folder
from evo_coordinator.store.records import FinalPlan
from evo_coordinator.words import quoted
from evo_optim.own_code import is_own
from evo_shared.errors import InputError

log = logging.getLogger(__name__)
REPORT_SECONDS = 2  # kept back from --time

Wiring = AbstractContextManager[Services]  # entering it starts them


class NewStop(NamedTuple):
    """None keeps the generations and the patience, and lifts a time limit."""

    generations: int | None
    patience: int | None
    seconds: float | None


def start(
    request: Request,
    out: Path | None,
    read_data: Callable[[], Loaded],
    services: Wiring,
) -> RunFolder:
    """The quick refusals come first, and none leaves a folder behind."""
    plan = request.plan_search()
    if out:
        RunFolder(out).require_unused()
    began = time.monotonic()
    with ExitStack() as stack:
        started = stack.enter_context(services)  # local trainers load while the data is read
        loaded = read_data()
        folder = RunFolder(out or new_dated_folder())
        folder.path.mkdir(parents=True, exist_ok=True)
        stack.enter_context(folder.lock())
        create_run(folder, request, plan, loaded, started.farm)
        del loaded
        log.info("Run: %s", folder.path)
        with folder.open() as run, coordinating(run, started, began) as coordinator:
            search(coordinator)
            _final_stage(coordinator)
    _report(folder)
    return folder


def resume(
    folder: RunFolder,
    stop: NewStop | None,
    algorithm: object,
    services: Wiring,
) -> None:
    with folder.open() as run:
        _require_named(run, algorithm)
        before = run.finals, run.state.candidates
    with _reopened(folder, services) as coordinator:
        run, state = coordinator.run, coordinator.run.state
        finals, interrupted = run.finals, _interrupted_round(run)
        if finals and not interrupted and not models.intact_model(run, finals):
            _round(coordinator, finals.plan)
        if stop:
            state.generations = state.generations if stop.generations is None else stop.generations
            state.patience = state.patience if stop.patience is None else stop.patience
            state.grant_time(stop.seconds, coordinator.preset.final_share)
            state.stopped_by = None
        if state.stopped_by is None and (stop or not interrupted):
            search(coordinator)
        _final_stage(coordinator)
        unchanged = before == (run.finals, state.candidates)
    if not (unchanged and folder.report_is_current):  # it may have been made --with-images
        _report(folder)


def finalize(
    folder: RunFolder,
    top: int,
    repeats: int,
    epochs: int,
    services: Wiring,
) -> None:
    with _reopened(folder, services) as coordinator:
        run = coordinator.run
        _round(coordinator, plan_of(run, best(run, top), repeats, epochs, short=False))
    _report(folder)


def _final_stage(coordinator: Coordinator) -> None:
    """An interrupted round first, and then the preset's rounds."""
    run, state = coordinator.run, coordinator.run.state
    if plan := _interrupted_round(run):
        if plan.duration and state.until:  # its trainings start again, so it gets its time again
            needed = coordinator.clock.elapsed + plan.duration + REPORT_SECONDS
            state.until = max(state.until, needed)
        _round(coordinator, plan)
        if not plan.preliminary:
            return
    while state.finalize:
        left = coordinator.clock.left(_final_deadline(run))
        if not (plan := coordinator.preset.next_round(run, coordinator.slots, left)):
            return
        _round(coordinator, plan)


def _round(coordinator: Coordinator, plan: FinalPlan) -> None:
    log.info(
        f"Final stage{', first round' * plan.preliminary}: {len(plan.finalists)} network(s), "
        f"{plan.repeats} seed(s) each, {plan.epochs} epoch(s) on the whole training split."
    )
    train_round(coordinator, plan, _final_deadline(coordinator.run) if plan.short else None)


def _report(folder: RunFolder) -> None:
    """Written once the lock is free, so that the page does not call the run unfinished."""
    with folder.open() as run:
        if run.finals:
            from evo_coordinator.report.run.sections import write_report

            write_report(run, folder.report_file, with_images=False)


@contextmanager
def _reopened(folder: RunFolder, services: Wiring) -> Iterator[Coordinator]:
    began = time.monotonic()
    with folder.lock(), folder.open() as run, services as started:
        run.require_dataset()
        run.state.use_farm(started.farm)
        with coordinating(run, started, began) as coordinator:
            coordinator.recorder.wait_for_space(partial(models.repair, run))
            yield coordinator


def _interrupted_round(run: OpenRun) -> FinalPlan | None:
    """Unless the search has gained trials since."""
    plan = run.ledger.record("plan", FinalPlan)
    return plan if plan and plan.searched == run.ledger.search_size() else None


def _final_deadline(run: OpenRun) -> float | None:
    return None if run.state.until is None else run.state.until - REPORT_SECONDS


def _require_named(run: OpenRun, named: object) -> None:
    """A run's folder may be a stranger's, so its ledger alone never has code imported."""
    algorithm = run.settings.algorithm
    if named is not None and named != algorithm:
        raise InputError(f"{run.folder.path} searches with {algorithm}, which cannot change")
    if named is None and is_own(algorithm):
        raise InputError(
            f"{run.folder.path} searches with code of its own. To import and run that, "
            f"add --algorithm {quoted(algorithm)}"
        )
