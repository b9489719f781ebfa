"""Turns jobs into outcomes on any farm: size limits, order, retries and the deadline."""

import heapq
import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple

from evo_coordinator.durations import DurationEstimate, makespan
from evo_coordinator.farm.base import Delivery, Farm
from evo_coordinator.farm.retry import Retry, RetryPolicy
from evo_shared.protocol.description import Limits
from evo_shared.protocol.fault import HANDED_ON, Fault
from evo_shared.protocol.job import Job, Outcome, Trained

log = logging.getLogger(__name__)
POLL_SECONDS = 0.2


class Finished(NamedTuple):
    job: Job
    worker: str
    trained: Trained


class Dispatcher:
    def __init__(
        self,
        farm: Farm,
        run: str,
        training_images: int,
        limits: Limits,
        on_fault: Callable[[str, str, Fault], None] = lambda job, worker, fault: None,
    ) -> None:
        self.farm, self.estimate = farm, DurationEstimate(training_images)
        self.unfinished: dict[str, Job] = {}
        self.finished = 0
        self.retries: Counter[str] = Counter()
        self._run, self._limits, self._on_fault = run, limits, on_fault
        self._policy = RetryPolicy(farm.kinds)
        self._waiting_for: str | None = None
        self._said: set[tuple[str, str]] = set()

    def run(
        self, jobs: Sequence[Job], seconds: float | None = None
    ) -> Generator[list[Finished], None, None]:
        """Yield each distinct job's outcome once, in groups, and an empty group while waiting.

        The caller stores a group before it asks for the next, and may close the iterator to stop.
        `seconds` is how long it means to wait, which only decides the order.
        """
        self.unfinished = {job.id: job for job in jobs}
        try:
            yield self._too_large()
            queue = deque(self._in_order(seconds))
            retries: list[tuple[float, str, Retry]] = []
            awaiting_data: set[str] = set()
            while self.unfinished:
                while retries and retries[0][0] <= time.monotonic():
                    _, job_id, retry = heapq.heappop(retries)
                    awaiting_data.discard(job_id)
                    if job := self.unfinished.get(job_id):
                        self.farm.submit(job, alone=retry.alone, retry=True, avoid=retry.avoid)
                # Or a whole generation would come back for lack of data, and crowd out other runs.
                while queue and self.farm.room() > len(awaiting_data):
                    if job := self.unfinished.get(queue.popleft()):
                        self.farm.submit(job)
                finished = []
                for delivery in self.farm.collect(POLL_SECONDS):
                    verdict = self._judge(delivery)
                    if isinstance(verdict, Retry):
                        due = time.monotonic() + verdict.delay
                        heapq.heappush(retries, (due, delivery.job, verdict))
                        if isinstance(fault := delivery.attempt, Fault) and fault.kind == "no-data":
                            awaiting_data.add(delivery.job)
                    elif verdict:
                        finished.append(verdict)
                self._say_if_waiting()
                yield finished
        finally:
            self.unfinished = {}
            self.farm.cancel()

    def _too_large(self) -> list[Finished]:
        refused = []
        for job_id, job in list(self.unfinished.items()):
            if excess := self._limits.excess(job.architecture, job.shape):
                refused.append(Finished(job, "", Trained(Outcome("too-large", detail=excess))))
                del self.unfinished[job_id]
        return refused

    def _in_order(self, seconds: float | None) -> list[str]:
        """Costliest first, so that no long job starts last; cheapest first if not all will fit."""
        costs = {job_id: self.estimate.seconds(job) for job_id, job in self.unfinished.items()}
        if seconds is not None and makespan(costs.values(), self.farm.state.slots) > seconds:
            return sorted(costs, key=costs.__getitem__)
        # Within a factor of two the caller's order stands, which puts the most promising first.
        most = max(costs.values(), default=1.0)
        return sorted(costs, key=lambda job: int(math.log2(costs[job] / most)), reverse=True)

    def _judge(self, delivery: Delivery) -> Finished | Retry | None:
        job_id, worker, attempt = delivery
        if job_id not in self.unfinished:
            return None
        if isinstance(attempt, Fault):
            verdict = self._policy.after(job_id, attempt)
            where = f"run {self._run} job {job_id[:12]}" + (f" on {worker}" if worker else "")
            if attempt.kind not in HANDED_ON:
                self.retries[attempt.kind] += 1
                self._on_fault(job_id, worker, attempt)
                again = "; it runs again" * isinstance(verdict, Retry)
                log.warning("%s: %s (%s)%s", where, attempt.kind, attempt.summary, again)
            elif attempt.detail and (worker, attempt.detail) not in self._said:
                self._said.add((worker, attempt.detail))
                log.warning("%s: %s", worker, attempt.detail)
            if isinstance(verdict, Retry):
                return verdict
            cause = attempt.summary if verdict.status == "crashed" else verdict.detail
            log.warning("%s ranks last as %s: %s", where, verdict.status, cause)
            attempt = Trained(verdict)
        job = self.unfinished.pop(job_id)
        self.finished += 1
        if attempt.outcome.status == "ok":
            self.estimate.learn(job, attempt.outcome.seconds)
        return Finished(job, worker, attempt)

    def _say_if_waiting(self) -> None:
        if self.farm.state.waiting_for != self._waiting_for:
            self._waiting_for = self.farm.state.waiting_for
            log.warning(f"Waiting for {self._waiting_for}" if self._waiting_for else "Going on.")
