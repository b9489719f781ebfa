"""Start, resume and finalize: what the commands and the Python API of those names do."""

import logging
import shlex
import signal
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evo_coordinator.folder import OpenRun, RunFolder
from evo_coordinator.own_code import is_own
from evo_coordinator.records import FinalPlan
from evo_coordinator.search import cnn, finalists, plans
from evo_coordinator.search.session import Session
from evo_shared.checking import unknown
from evo_shared.dataset import file_digest
from evo_shared.errors import InputError
from evofarm.creating import create_run, grant_time, remember_farm
from evofarm.farms import OpenFarm, prepare_farm
from evofarm.options import FARM, METRICS, Options, make_options
from evofarm.presets import settle_search
from evofarm.view import View

if TYPE_CHECKING:
    from evo_coordinator.metrics import RunCollector

log = logging.getLogger(__name__)
REPORT_SECONDS = 2  # kept back from --time
_FARM_OPTIONS, _STOP_OPTIONS = FARM + METRICS, ("generations", "patience", "time")


def start(options: Options) -> RunFolder:
    search = settle_search(options)
    if options.out:
        RunFolder(Path(options.out)).require_unused()
    with ExitStack() as stack:
        outfit = _outfit(options, stack)
        folder = create_run(options, search, stack)
        log.info("Run: %s", folder.path)
        run = stack.enter_context(folder.open())
        with _session(run, outfit) as session:
            _carry_on(session)
    _report(folder)
    return folder


def resume(folder: RunFolder, given: Mapping[str, object]) -> None:
    """`given` holds farm options, those that move the stop, and the user's own algorithm."""
    _refuse_others(given, (*_FARM_OPTIONS, *_STOP_OPTIONS, "algorithm"))
    with folder.open() as run:
        _require_named(run, given.get("algorithm"))
        finished = run.finals, run.course.candidates
    with _reopened(folder, given) as (session, options):
        course = session.course
        if given.keys() & _STOP_OPTIONS:
            if options.generations is not None:
                course.generations = options.generations
            if options.patience is not None:
                course.patience = options.patience
            grant_time(course, options.seconds, session.run.settings.preset)
            course.stopped_by = None
            _carry_on(session)
        elif _unfinished_plan(session):
            _conclude(session)
        else:
            _carry_on(session)
        unchanged = finished == (session.run.finals, course.candidates)
    if not (unchanged and folder.report_file.exists()):  # it may have been made --with-images
        _report(folder)


def finalize(
    folder: RunFolder, given: Mapping[str, object], top: int, repeats: int, epochs: int
) -> None:
    _refuse_others(given, _FARM_OPTIONS)
    for name, value, most in (
        ("top", top, 1000),
        ("repeats", repeats, 1000),
        ("epochs", epochs, 10_000),
    ):
        if not 1 <= value <= most:
            raise InputError(f"option {name}: expected a number from 1 to {most:,}")
    with _reopened(folder, given) as (session, _):
        _finish(session, plans.plan_finals(session, top, repeats, epochs, short=False))
    _report(folder)


def _refuse_others(given: Mapping[str, object], allowed: tuple[str, ...]) -> None:
    for name in given:
        if name not in allowed:
            raise unknown("option", name, allowed)


def _require_named(run: OpenRun, named: object) -> None:
    """A run's folder may be a stranger's, so its ledger alone never has code imported."""
    algorithm = run.settings.algorithm
    if named is not None and named != algorithm:
        raise InputError(f"{run.folder.path} searches with {algorithm}, which cannot change")
    if named is None and is_own(algorithm):
        raise InputError(
            f"{run.folder.path} searches with code of its own. To import and run that, "
            f"add --algorithm {shlex.quote(algorithm)}"
        )


def _carry_on(session: Session) -> None:
    if session.course.stopped_by is None:
        cnn.search(session)
    _conclude(session)


def _conclude(session: Session) -> None:
    if plan := _unfinished_plan(session):
        if plan.duration and session.course.until:  # its trainings start again
            needed = plan.duration + REPORT_SECONDS
            session.course.until = max(session.course.until, session.elapsed + needed)
        _finish(session, plan)
        if not plan.heat:
            return
    while session.course.finalize and (plan := plans.plan_next(session, _finals_until(session))):
        _finish(session, plan)


def _unfinished_plan(session: Session) -> FinalPlan | None:
    """An interrupted final stage, unless the search has gained trials since."""
    plan = session.run.ledger.record("plan", FinalPlan)
    return plan if plan and plan.searched == session.trials else None


def _finals_until(session: Session) -> float | None:
    return None if session.course.until is None else session.course.until - REPORT_SECONDS


def _finish(session: Session, plan: FinalPlan) -> None:
    log.info(
        f"Final stage{', first round' * plan.heat}: {len(plan.finalists)} network(s), "
        f"{plan.repeats} seed(s) each, {plan.epochs} epoch(s) on the whole training split."
    )
    finalists.finalize(session, plan, _finals_until(session) if plan.short else None)


def _report(folder: RunFolder) -> None:
    """Written once the lock is free, so that the page does not call the run unfinished."""
    with folder.open() as run:
        if run.finals:
            from evo_coordinator.report import write_report

            write_report(run, folder.report_file, with_images=False)


@contextmanager
def _reopened(folder: RunFolder, given: Mapping[str, object]) -> Iterator[tuple[Session, Options]]:
    folder.require_run()
    with ExitStack() as stack:
        stack.enter_context(folder.lock())
        run = stack.enter_context(folder.open())
        course = run.course
        # The same farm as before, unless the options name another.
        farm: dict[str, object] = {"workers": course.workers, "device": course.device}
        if not given.keys() & farm.keys():
            farm["broker"] = course.broker
        caps = {"slots": course.slots, "gpu_memory": course.gpu_memory}
        options = make_options(farm | caps | dict(given))
        outfit = _outfit(options, stack)
        if file_digest(folder.dataset_file) != run.settings.recipe.dataset:
            raise InputError(f"{folder.dataset_file} has changed since the run began; restore it")
        remember_farm(course, options)
        with _session(run, outfit) as session:
            yield session, options


class _Outfit(NamedTuple):
    """What a session needs besides its run."""

    began: float
    view: View
    open_farm: OpenFarm
    metrics: "RunCollector | None"


def _outfit(options: Options, stack: ExitStack) -> _Outfit:
    """Whatever can be refused is refused here, before a run is made or changed."""
    began, view, metrics = time.monotonic(), stack.enter_context(View().shown()), None
    if options.metrics_port is not None:
        from evo_coordinator.metrics import RunCollector
        from evo_shared.metrics_server import serve_metrics

        metrics = RunCollector()
        stack.enter_context(serve_metrics([metrics], options.metrics_host, [options.metrics_port]))
    return _Outfit(began, view, prepare_farm(options, stack), metrics)


@contextmanager
def _session(run: OpenRun, outfit: _Outfit) -> Iterator[Session]:
    began, view, open_farm, metrics = outfit
    folder, signals = run.folder, list[int]()

    def tick(session: Session) -> None:
        if signals:
            raise KeyboardInterrupt
        view.tick(session)

    farm = open_farm(
        folder.name_on_farm(run.settings), folder.dataset_file, run.settings.recipe.dataset
    )
    session = Session(run, farm, began, tick)
    if metrics:
        metrics.session = session
    try:
        with _signals_noted(signals):
            yield session
    except KeyboardInterrupt:
        with suppress(sqlite3.Error):
            session.write([], {})
        log.warning("Stopped. Continue with: evo-coord resume %s", shlex.quote(str(folder.path)))
        raise


@contextmanager
def _signals_noted(signals: list[int]) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM waits until finished trials are stored. A second does not."""

    def note(number: int, _: object) -> None:
        if signals:
            raise KeyboardInterrupt
        signals.append(number)

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, note))
        yield
