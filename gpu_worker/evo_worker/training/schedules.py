"""How much of a training is done, and the learning rate then, as a share of its peak."""

import math
import time
from collections.abc import Callable

from evo_shared.protocol.architecture import Schedule
from evo_shared.protocol.job import Job

WARM_UP = 0.2
SLACK = 0.04  # of a job's seconds, by which it may lag before the clock has any say

SCHEDULES: dict[Schedule, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "one-cycle": lambda done: min(done / WARM_UP, (1 - done) / (1 - WARM_UP)),
}


class Completion:
    """The share of its steps that a job has made or, once it lags, of its seconds."""

    def __init__(self, job: Job) -> None:
        self._epochs, self._seconds, self._began = job.epochs, job.seconds, time.monotonic()
        self._steps, self.done = 0, 0.0

    def advance(self, steps_an_epoch: int) -> float:
        """To the middle of the next step. Only the clock ever takes it to 1."""
        self._steps += 1
        self.done = (self._steps - 0.5) / (steps_an_epoch * self._epochs)
        if self._seconds:
            spent = (time.monotonic() - self._began) / self._seconds
            self.done = min(max(self.done, (spent - SLACK) / (1 - SLACK)), 1.0)
        return self.done
