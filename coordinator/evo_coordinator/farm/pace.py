"""How long jobs will take. It decides their order and the time shown, never a result."""

import heapq
from collections.abc import Iterable

from evo_shared.cost import network_cost
from evo_shared.job import Job

# Rough figures for one CPU core, which skips much of the nominal work.
# Finished jobs scale them to the farm at hand.
_STEP_SECONDS = 3e-4
_SECONDS_PER_PARAMETER = 1e-10
_SECONDS_PER_ACTIVATION = 2e-10
_FLOPS_PER_SECOND = 1e12


class Pace:
    def __init__(self, training_images: int) -> None:
        self._training_images = training_images
        self._guessed = self._measured = 1.0

    def seconds(self, job: Job) -> float:
        return self._guess(job) * self._measured / self._guessed

    def learn(self, job: Job, seconds: float) -> None:
        self._guessed += self._guess(job)
        self._measured += seconds

    def _guess(self, job: Job) -> float:
        cost = network_cost(job.architecture, job.shape)
        step = _STEP_SECONDS + cost.parameters * _SECONDS_PER_PARAMETER
        image = 3 * cost.flops / _FLOPS_PER_SECOND + cost.activations * _SECONDS_PER_ACTIVATION
        images = self._training_images * job.fraction * job.stop_epoch
        return images * (image + step / job.architecture.batch_size)


def makespan(durations: Iterable[float], slots: int) -> float:
    """The time for all of them, longest first, each on the slot that is free first."""
    ends = [0.0] * max(slots, 1)
    for duration in sorted(durations, reverse=True):
        heapq.heapreplace(ends, ends[0] + duration)
    return max(ends)
