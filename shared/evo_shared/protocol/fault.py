"""Why an attempt at a job gave no outcome. A fault is retried and never becomes a score."""

from typing import Literal

from evo_shared.protocol.job import Trained
from evo_shared.record import Record

FaultKind = Literal[
    "crash",  # an exception or a fatal signal, on a worker that can train other networks
    "memory",  # out of memory, which somebody else may have taken
    "hung",  # no progress for too long
    "killed",  # the training process was ended from outside, or for a neighbour's fault
    "worker",  # this worker can train nothing, and takes itself out
    "returned",  # handed back or cancelled
    "lost",  # the lease lapsed or the message vanished
    "no-data",  # the worker does not have the dataset yet
    "declined",  # workers of this kind have failed the job before
]
HANDED_ON = ("no-data", "declined")  # no mishap: the job was not begun


class Fault(Record, frozen=True):
    kind: FaultKind
    detail: str = ""
    alone: bool = False  # no other job shared the training process
    hardware: str = ""  # the kind of worker, if the job was alone
    crowded: bool = False  # other programs held much of its memory

    @property
    def summary(self) -> str:
        return cause_in(self.detail) or self.kind


Attempt = Trained | Fault


class GraphsFailed(Exception):
    """CUDA graphs cannot be trusted on this GPU. A new process goes on without them."""


class SlotsFailed(Exception):
    """Jobs disturb each other on this GPU. A new process goes on with one slot."""


def cause_in(detail: str) -> str:
    """The first line of a message, or of a traceback's exception. torch adds advice below it."""
    lines = detail.rpartition("Traceback (most recent call last):")[2].splitlines()
    return next((line for line in lines if line[:1].strip()), "")
