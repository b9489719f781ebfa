"""Progress on stderr: a live view on a terminal, and plain lines anywhere else."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.live import Live
from rich.text import Text

from evo_coordinator.farm.pace import makespan
from evo_coordinator.words import counted, duration, percent
from evofarm.words import escaped, out_of

if TYPE_CHECKING:
    from evo_coordinator.search.session import Session

log = logging.getLogger(__name__)
REFRESH_SECONDS, LINE_SECONDS = 0.25, 30
LONG_SEARCH_SECONDS = 3600
SHOWN_JOBS = 8
_LOGGERS = ("evofarm", "evo_coordinator", "evo_shared")


class View(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._live = Live(console=self._console, transient=True, auto_refresh=False)
        self._refreshed_at = self._printed_at = 0.0
        self._printed: object = None
        self._length_checked = False

    @contextmanager
    def shown(self) -> Iterator["View"]:
        loggers = [logging.getLogger(name) for name in _LOGGERS]
        for logger in loggers:
            logger.addHandler(self)
            logger.setLevel(logger.level or logging.INFO)
        try:
            yield self
        finally:
            self._live.stop()
            for logger in loggers:
                logger.removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self._console.print(escaped(record.getMessage()), soft_wrap=True)

    def tick(self, session: "Session") -> None:
        now = time.monotonic()
        if now < self._refreshed_at + REFRESH_SECONDS:
            return
        self._refreshed_at = now
        self._warn_if_long(session)
        if self._console.is_interactive:
            self._live.start()
            lines = "\n".join([_headline(session), *_jobs(session)])
            self._live.update(Text(lines, no_wrap=True, overflow="ellipsis"), refresh=True)
            return
        news = session.stage, session.course.generation, session.best_error
        if news != self._printed or now > self._printed_at + LINE_SECONDS:
            self._printed, self._printed_at = news, now
            log.info("%s", _headline(session))

    def _warn_if_long(self, session: "Session") -> None:
        if self._length_checked or not session.dispatcher.farm.state.cpu_only:
            return
        seconds = _seconds_left(session)
        if session.course.until is None and seconds > LONG_SEARCH_SECONDS:
            self._length_checked = True
            smaller = {
                "search": "`evo-coord start --preset fast --time 15m`",
                "final": "`evo-coord finalize RUN --top 3 --repeats 3 --epochs 10`",
            }[session.stage]
            log.warning(
                f"On these CPUs this will take {duration(seconds)} by a first estimate, and days "
                f"if large networks win. For a smaller one, press Ctrl-C and try {smaller}."
            )


def _seconds_left(session: "Session") -> float:
    course, dispatcher = session.course, session.dispatcher
    waiting = map(dispatcher.pace.seconds, dispatcher.unfinished.values())
    batch = makespan(waiting, dispatcher.farm.state.slots)
    later = 0.0
    if session.stage == "search":
        settings, generations = session.run.settings, course.generations - course.generation
        if settings.evaluations is not None:
            generations = min(generations, (settings.evaluations - 1) // settings.population)
        later = generations * (session.seconds_per_generation or batch)
    if course.until is not None and session.elapsed < course.until:
        left = course.until - session.elapsed
        return left if session.fills_time else min(batch + later, left)
    return batch + later


def _headline(session: "Session") -> str:
    course, dispatcher = session.course, session.dispatcher
    if session.stage == "search":
        where = (
            f"generation {out_of(course.generation, course.generations, '/')} | "
            f"{counted(session.trials, 'trial')} | best error {percent(session.best_error)}"
        )
    else:
        where = f"final stage | {counted(len(dispatcher.unfinished), 'training')} to go"
    running = len(dispatcher.farm.state.running)
    left = duration(_seconds_left(session))
    return f"[{duration(session.elapsed)}] {where} | {running} running | about {left} left"


def _jobs(session: "Session") -> list[str]:
    dispatcher = session.dispatcher
    lines = [
        escaped(f"  {worker}: {job.architecture.describe()}")
        for job_id, worker in sorted(
            dispatcher.farm.state.running.copy().items(), key=lambda i: i[1]
        )
        if (job := dispatcher.unfinished.get(job_id))
    ]
    more = [f"  and {len(lines) - SHOWN_JOBS} more"] if len(lines) > SHOWN_JOBS else []
    return lines[:SHOWN_JOBS] + more
