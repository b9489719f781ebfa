"""Start, resume and finalize: what the commands and the Python API of those names do."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from evo_coordinator.folder import OpenRun, RunFolder
from evo_coordinator.models import intact_model
from evo_coordinator.own_code import is_own
from evo_coordinator.records import FinalPlan
from evo_coordinator.search import cnn, finalists, plans
from evo_coordinator.search.session import Session
from evo_coordinator.words import quoted
from evo_shared.checking import unknown
from evo_shared.errors import InputError
from evofarm.creating import create_run, grant_time
from evofarm.options import FARM, METRICS, Options
from evofarm.presets import settle_search
from evofarm.sessions import make_outfit, open_session, reopened

log = logging.getLogger(__name__)
REPORT_SECONDS = 2  # kept back from --time
_FARM_OPTIONS, _STOP_OPTIONS = FARM + METRICS, ("generations", "patience", "time")


def start(options: Options) -> RunFolder:
    search = settle_search(options)
    if options.out:
        RunFolder(Path(options.out)).require_unused()
    with ExitStack() as stack:
        outfit = make_outfit(options, stack)
        folder = create_run(options, search, stack)
        log.info("Run: %s", folder.path)
        run = stack.enter_context(folder.open())
        with open_session(run, outfit) as session:
            _carry_on(session)
    _report(folder)
    return folder


def resume(folder: RunFolder, given: Mapping[str, object]) -> None:
    """`given` holds farm options, those that move the stop, and the user's own algorithm."""
    _refuse_others(given, (*_FARM_OPTIONS, *_STOP_OPTIONS, "algorithm"))
    with folder.open() as run:
        _require_named(run, given.get("algorithm"))
        finished = run.finals, run.course.candidates
    with reopened(folder, given) as (session, options):
        course, finals = session.course, session.run.finals
        if finals and not (_unfinished_plan(session) or intact_model(session.run, finals)):
            _finish(session, finals.plan)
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
    if not (unchanged and folder.report_is_current):  # it may have been made --with-images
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
    with reopened(folder, given) as (session, _):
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
            f"add --algorithm {quoted(algorithm)}"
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
