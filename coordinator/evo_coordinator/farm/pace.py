"""How long jobs will take. It decides their order and the time shown, never a result."""

import heapq
from collections.abc import Iterable

from evo_coordinator.work import image_seconds
from evo_shared.job import Job


class Pace:
    """Finished jobs scale the reference core's figures to the farm at hand."""

    def __init__(self, training_images: int) -> None:
        self._training_images = training_images
        self._guessed = self._measured = 1.0

    def seconds(self, job: Job) -> float:
        return self._guess(job) * self._measured / self._guessed

    def learn(self, job: Job, seconds: float) -> None:
        self._guessed += self._guess(job)
        self._measured += seconds

    def _guess(self, job: Job) -> float:
        images = self._training_images * job.fraction * job.stop_epoch
        return images * image_seconds(job.architecture, job.shape)


def makespan(durations: Iterable[float], slots: int) -> float:
    """The time for all of them, longest first, each on the slot that is free first."""
    ends = [0.0] * max(slots, 1)
    for duration in sorted(durations, reverse=True):
        heapq.heapreplace(ends, ends[0] + duration)
    return max(ends)
