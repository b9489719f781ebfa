"""Progress on stderr: a live view on a terminal, and plain lines anywhere else."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from evo_coordinator.run.progress import Progress
from evo_coordinator.words import counted, duration, percent
from evofarm.summary import escaped, out_of

log = logging.getLogger(__name__)
LINE_SECONDS = 30
LONG_SEARCH_SECONDS = 3600
SHOWN_JOBS = 8
_LOGGERS = ("evofarm", "evo_coordinator", "evo_shared")


class View(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._live = Live(console=self._console, transient=True, auto_refresh=False)
        self._printed_at = 0.0
        self._printed: object = None
        self._warned = False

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

    def show(self, now: Progress) -> None:
        self._warn_if_long(now)
        if self._console.is_interactive:
            self._live.start()
            lines = "\n".join([_headline(now), *_jobs(now)])
            self._live.update(Text(lines, no_wrap=True, overflow="ellipsis"), refresh=True)
            return
        news = now.stage, now.generation, now.best_error
        if news != self._printed or now.elapsed > self._printed_at + LINE_SECONDS:
            self._printed, self._printed_at = news, now.elapsed
            log.info("%s", _headline(now))

    def _warn_if_long(self, now: Progress) -> None:
        if self._warned or now.time_limited or not now.farm.cpu_only:
            return
        if now.seconds_left > LONG_SEARCH_SECONDS:
            self._warned = True
            smaller = {
                "search": "`evo-coord start --preset fast --time 15m`",
                "final": "`evo-coord finalize RUN --top 3 --repeats 3 --epochs 10`",
            }[now.stage]
            log.warning(
                f"On these CPUs this will take {duration(now.seconds_left)} by a first estimate, "
                "and days if large networks win. "
                f"For a smaller one, press Ctrl-C and try {smaller}."
            )


def _headline(now: Progress) -> str:
    if now.stage == "search":
        where = (
            f"generation {out_of(now.generation, now.generations, '/')} | "
            f"{counted(now.trials, 'trial')} | best error {percent(now.best_error)}"
        )
    else:
        where = f"final stage | {counted(now.unfinished, 'training')} to go"
    left = duration(now.seconds_left)
    return f"[{duration(now.elapsed)}] {where} | {len(now.running)} running | about {left} left"


def _jobs(now: Progress) -> list[str]:
    lines = sorted(escaped(f"  {worker}: {network.describe()}") for worker, network in now.running)
    more = [f"  and {len(lines) - SHOWN_JOBS} more"] if len(lines) > SHOWN_JOBS else []
    return lines[:SHOWN_JOBS] + more
