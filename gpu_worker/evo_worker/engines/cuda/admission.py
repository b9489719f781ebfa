"""Lets jobs onto a GPU while their estimated memory fits."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evo_shared.protocol.job import Job
from evo_worker.engines.base import Beat
from evo_worker.training.scoring import scoring_batch

POLL_SECONDS = 0.1
# A step's temporaries count twice: its first run leaves them cached, and its graph has its own.
_PARAMETER_BYTES = 18 + 2 * 11  # a weight, its copy, its gradient and two states; the update's
_TRAINING_VALUE_BYTES = 2 * 16  # a value, its gradient, its pool's index and its norm's output
_SCORING_VALUE_BYTES = 12
_IMAGE_BYTES = 48  # its place in the order, and its warp
_WORKSPACE_BYTES = 200_000_000  # of cuBLAS and cuDNN


def job_bytes(job: Job, training_images: int) -> int:
    """A generous estimate, without the dataset."""
    architecture, shape = job.architecture, job.shape
    cost = architecture.cost(shape)
    rows = architecture.sized(shape)[len(architecture.conv) - 1].output[0]
    gates = sum(4 * layer.units * rows for layer in architecture.fc)
    values = cost.activations + gates + shape.height * shape.width * shape.channels + shape.classes
    return (
        _WORKSPACE_BYTES
        + _PARAMETER_BYTES * cost.parameters
        + _TRAINING_VALUE_BYTES * values * architecture.batch_size
        + _SCORING_VALUE_BYTES * values * scoring_batch(job, "cuda")
        + _IMAGE_BYTES * training_images
    )


class Admission:
    """First come, first served. A job that is too large for the room runs alone."""

    def __init__(self, room: Callable[[], int]) -> None:
        self._room = room
        self._changed = threading.Condition()
        self._waiting: deque[object] = deque()
        self._used = 0

    @contextmanager
    def granted(self, need: int, dataset_bytes: int, beat: Beat) -> Iterator[None]:
        """Waiting sends heartbeats, so the job can be cancelled and is not taken for hung."""
        ticket = object()
        with self._changed:
            self._waiting.append(ticket)
            try:
                while self._waiting[0] is not ticket or (
                    self._used and self._used + need + dataset_bytes > self._room()
                ):
                    beat()
                    self._changed.wait(POLL_SECONDS)
            finally:
                self._waiting.remove(ticket)
                self._changed.notify_all()
            self._used += need
        try:
            yield
        finally:
            with self._changed:
                self._used -= need
                self._changed.notify_all()
