"""Opens a session on a run: its farm, its progress view, its metrics and Ctrl-C."""

import logging
import signal
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from evo_coordinator.folder import OpenRun, RunFolder
from evo_coordinator.models import repair
from evo_coordinator.search.session import Session
from evo_coordinator.words import command
from evo_shared.dataset import file_digest
from evo_shared.errors import DamagedFileError
from evofarm.creating import remember_farm
from evofarm.farms import OpenFarm, prepare_farm
from evofarm.options import Options, make_options
from evofarm.view import View

if TYPE_CHECKING:
    from evo_coordinator.metrics import RunCollector

log = logging.getLogger(__name__)


@contextmanager
def reopened(folder: RunFolder, given: Mapping[str, object]) -> Iterator[tuple[Session, Options]]:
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
        outfit = make_outfit(options, stack)
        _require_dataset(run)
        remember_farm(course, options)
        with open_session(run, outfit) as session:
            session.wait_for_space(partial(repair, run))
            yield session, options


def _require_dataset(run: OpenRun) -> None:
    file = run.folder.dataset_file
    if not file.exists() or file_digest(file) != run.settings.recipe.dataset:
        fate = "has changed since the run began" if file.exists() else "is missing"
        raise DamagedFileError(
            f"{file} {fate}; copy it from a backup, or from a new run on the same data"
        )


class Outfit(NamedTuple):
    """What a session needs besides its run."""

    began: float
    view: View
    open_farm: OpenFarm
    metrics: "RunCollector | None"


def make_outfit(options: Options, stack: ExitStack) -> Outfit:
    """Whatever can be refused is refused here, before a run is made or changed."""
    began, view, metrics = time.monotonic(), stack.enter_context(View().shown()), None
    if options.metrics_port is not None:
        from evo_coordinator.metrics import RunCollector
        from evo_shared.metrics_server import serve_metrics

        metrics = RunCollector()
        stack.enter_context(serve_metrics([metrics], options.metrics_host, [options.metrics_port]))
    return Outfit(began, view, prepare_farm(options, stack), metrics)


@contextmanager
def open_session(run: OpenRun, outfit: Outfit) -> Iterator[Session]:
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
        log.warning("Stopped. Continue with: %s", command("resume", folder.path))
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
