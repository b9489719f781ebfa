"""A run's clock, and what its listeners are told."""

import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from evo_coordinator.farm.base import FarmState
from evo_coordinator.store.records import Stage
from evo_shared.protocol.job import ModelDescription


class Clock(NamedTuple):
    """Seconds of running, over all resumes."""

    zero: float  # on the monotonic clock

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.zero

    def left(self, until: float | None) -> float | None:
        return None if until is None else until - self.elapsed


class Progress(NamedTuple):
    run: str  # its name on the farm
    stage: Stage
    elapsed: float
    seconds_left: float  # an estimate
    time_limited: bool
    generation: int
    generations: int
    trials: int
    best_error: float | None
    repeats_saved: int
    unfinished: int  # jobs, the running ones included
    finished: int
    retries: Counter[str]
    running: list[tuple[str, ModelDescription]]  # each with its worker
    farm: FarmState


Listener = Callable[[Progress], None]  # it decides nothing
