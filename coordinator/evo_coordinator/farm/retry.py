"""The one retry policy, for every farm."""

from collections import Counter
from typing import NamedTuple

from evo_shared.fault import Fault
from evo_shared.job import Outcome

CRASHES_TO_FAIL = 3
LONGEST_DELAY_SECONDS = 30.0


class Retry(NamedTuple):
    delay: float
    alone: bool


class RetryPolicy:
    """A job is retried until it has an outcome. Only its own crashes can end it."""

    def __init__(self) -> None:
        self._crashes: Counter[str] = Counter()
        self._setbacks: Counter[str] = Counter()
        self._suspects: set[str] = set()

    def after(self, job: str, fault: Fault) -> Retry | Outcome:
        delay = 0.0
        if fault.kind in ("crash", "memory", "hung"):
            self._suspects.add(job)
        if fault.kind == "crash" and fault.alone:
            self._crashes[job] += 1
            if self._crashes[job] >= CRASHES_TO_FAIL:
                return Outcome("crashed", detail=fault.detail)
        elif fault.kind in ("memory", "hung", "killed", "no-data"):
            # The first retry is at once; whatever holds the memory gets ever more time to go.
            delay = min(2.0 ** min(self._setbacks[job], 10) - 1, LONGEST_DELAY_SECONDS)
            self._setbacks[job] += 1
        return Retry(delay, alone=job in self._suspects)
