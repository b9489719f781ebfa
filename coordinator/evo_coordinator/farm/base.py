"""What every farm offers."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from evo_shared.fault import Attempt
from evo_shared.job import Job


class Delivery(NamedTuple):
    job: str
    worker: str
    attempt: Attempt


@dataclass
class FarmState:
    slots: int = 0
    cpu_only: bool = False
    running: dict[str, str] = field(default_factory=dict)  # the worker of each job
    waiting_for: str | None = None  # why nothing can be trained just now


class Farm(Protocol):
    """Takes jobs on one dataset, and gives back one attempt for each time a job was submitted."""

    state: FarmState

    def room(self) -> int:
        """How many more jobs it wants now."""
        ...

    def submit(self, job: Job, *, alone: bool = False, retry: bool = False) -> None: ...

    def collect(self, seconds: float) -> list[Delivery]:
        """Wait for attempts. The caller stores them before it calls again."""
        ...

    def cancel(self) -> None:
        """Drop every job that has been submitted and not delivered."""
        ...

    def close(self) -> None: ...
