"""What every farm offers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from evo_shared.protocol.fault import Attempt
from evo_shared.protocol.job import Job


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
    broker_up: bool = True  # a local farm has none to lose


class Farm(Protocol):
    """Takes jobs on one dataset, and gives back one attempt for each time a job was submitted.

    The dispatcher may `submit` at any time, and does while there is `room`. It calls `collect`
    several times a second, and submits again what came back as a fault: a farm retries nothing.
    `cancel` ends a batch of work, and `close` the farm.
    """

    state: FarmState

    def room(self) -> int:
        """How many more jobs it wants now."""

    def kinds(self) -> set[str]:
        """The kinds of worker that take jobs now."""

    def submit(
        self, job: Job, *, alone: bool = False, retry: bool = False, avoid: tuple[str, ...] = ()
    ) -> None:
        """A worker whose kind is in `avoid` declines the job."""

    def collect(self, seconds: float) -> list[Delivery]:
        """Wait for attempts. The caller stores them before it calls again."""

    def cancel(self) -> None:
        """Drop every job that has been submitted and not delivered."""

    def close(self) -> None: ...


OpenFarm = Callable[[str, Path, str], Farm]  # a run's name, its dataset file and that file's hash
