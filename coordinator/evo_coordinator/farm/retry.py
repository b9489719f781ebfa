"""The one retry policy, for every farm."""

from collections import Counter, defaultdict
from collections.abc import Callable, Set
from fractions import Fraction
from typing import NamedTuple

from evo_shared.protocol.fault import HANDED_ON, Fault
from evo_shared.protocol.job import Outcome

# How often a job must fail alone, on a worker that then trains a control job.
CRASHES_TO_FAIL = 3
HANGS_TO_FAIL = 3
SHORTAGES_TO_FAIL = 8  # with the pauses, a minute and a half
CROWDED_SHORTAGES_TO_FAIL = 120  # an hour, while other programs hold much of the memory
LONGEST_DELAY_SECONDS = 30.0
HAND_ON_SECONDS = 0.5


class Retry(NamedTuple):
    delay: float
    alone: bool
    avoid: tuple[str, ...] = ()  # kinds of worker that cannot train the job


class RetryPolicy:
    """A job is retried until it has an outcome, or has shown that no worker can train it."""

    def __init__(self, kinds: Callable[[], Set[str]]) -> None:
        """`kinds` gives the kinds of worker that take jobs just now."""
        self._kinds = kinds
        self._crashes: Counter[str] = Counter()
        self._setbacks: Counter[str] = Counter()
        self._suspects: set[str] = set()
        self._evidence: defaultdict[tuple[str, str], Fraction] = defaultdict(Fraction)
        self._ruled_out: dict[str, dict[str, Fault]] = {}  # by job and kind of worker

    def after(self, job: str, fault: Fault) -> Retry | Outcome:
        delay = 0.0
        if fault.kind in ("crash", "memory", "hung", "killed"):
            self._note_suspect(job, fault)
        if fault.kind == "crash" and fault.alone:
            self._crashes[job] += 1
            if self._crashes[job] >= CRASHES_TO_FAIL:
                return Outcome("crashed", detail=fault.detail)
        elif fault.kind in ("memory", "hung", "killed"):
            # The first retry is at once; whatever holds the memory gets ever more time to go.
            delay = min(2.0 ** min(self._setbacks[job], 10) - 1, LONGEST_DELAY_SECONDS)
            self._setbacks[job] += 1
            if fault.alone:
                self._weigh(job, fault)
        elif fault.kind in HANDED_ON:
            delay = HAND_ON_SECONDS
        ruled_out = self._ruled_out.get(job, {})
        if ruled_out and (kinds := self._kinds()) and kinds <= ruled_out.keys():
            return _failure(ruled_out)
        return Retry(delay, job in self._suspects, tuple(ruled_out))

    def _note_suspect(self, job: str, fault: Fault) -> None:
        # One kill is mostly a neighbour's doing. A second may be the kernel's, for lack of memory.
        if fault.kind != "killed" or self._setbacks[job]:
            self._suspects.add(job)

    def _weigh(self, job: str, fault: Fault) -> None:
        shortages = CROWDED_SHORTAGES_TO_FAIL if fault.crowded else SHORTAGES_TO_FAIL
        needed = HANGS_TO_FAIL if fault.kind == "hung" else shortages
        self._evidence[job, fault.hardware] += Fraction(1, needed)
        if self._evidence[job, fault.hardware] >= 1:
            self._ruled_out.setdefault(job, {})[fault.hardware] = fault


def _failure(ruled_out: dict[str, Fault]) -> Outcome:
    causes = "; ".join(f"on {kind}, {fault.summary}" for kind, fault in ruled_out.items())
    smaller = "or lower --max-parameters, --max-flops or --image-size"
    if all(fault.kind == "hung" for fault in ruled_out.values()):
        detail = f"it hangs on every kind of worker ({causes}). Try another --device, {smaller}"
        return Outcome("hung", detail=detail)
    detail = f"it fits no worker's memory ({causes}). Give a worker more memory, {smaller}"
    return Outcome("out-of-memory", detail=detail)
