"""A farm of training processes on this machine, with no broker and no server."""

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

from evo_coordinator.farm.base import Delivery, FarmState
from evo_shared.errors import FarmError
from evo_shared.process.supervisor import Supervisor, wait_until_fit
from evo_shared.protocol.fault import Fault
from evo_shared.protocol.job import Job, control_job

log = logging.getLogger(__name__)


class _Order(NamedTuple):
    job: Job
    alone: bool
    avoid: tuple[str, ...]
    cancelled: threading.Event


class LocalFarm:
    def __init__(self, supervisors: Sequence[Supervisor], dataset_file: Path) -> None:
        self._supervisors = supervisors
        self._dataset_file = str(dataset_file.resolve())
        self._jobs: SimpleQueue[_Order | None] = SimpleQueue()
        self._deliveries: SimpleQueue[Delivery] = SimpleQueue()
        self._cancelled, self._closed = threading.Event(), threading.Event()
        self._has_trained = False
        self._pending: set[str] = set()
        self._removed: dict[Supervisor, str] = {}
        self.state = FarmState(
            slots=sum(supervisor.slots for supervisor in supervisors),
            cpu_only=all(supervisor.device == "cpu" for supervisor in supervisors),
        )
        self._threads = [
            threading.Thread(target=self._work, args=(supervisor, number, slot), daemon=True)
            for number, supervisor in enumerate(supervisors, 1)
            for slot in range(supervisor.slots)
        ]
        for thread in self._threads:
            thread.start()

    def room(self) -> int:
        return 2 * self.state.slots - len(self._pending)

    def kinds(self) -> set[str]:
        return {s.hardware.kind for s in self._supervisors if s not in self._removed}

    def submit(
        self, job: Job, *, alone: bool = False, retry: bool = False, avoid: tuple[str, ...] = ()
    ) -> None:
        self._pending.add(job.id)
        self._jobs.put(_Order(job, alone, avoid, self._cancelled))

    def collect(self, seconds: float) -> list[Delivery]:
        removed = dict(self._removed)
        self.state.slots = sum(s.slots for s in self._supervisors if s not in removed)
        self.state.waiting_for = None
        if not self.state.slots:
            cause = removed[self._supervisors[0]]
            if not self._has_trained:  # it never worked, and somebody is still watching
                raise FarmError(f"no worker can train: {cause}")
            self.state.waiting_for = f"a worker that can train: {cause}"
        deliveries = []
        with suppress(Empty):
            deliveries.append(self._deliveries.get(timeout=seconds))
            while True:
                deliveries.append(self._deliveries.get_nowait())
        self._pending -= {delivery.job for delivery in deliveries}
        return deliveries

    def cancel(self) -> None:
        self._cancelled.set()
        self._cancelled, self._pending = threading.Event(), set()

    def close(self) -> None:
        self._cancelled.set()
        self._closed.set()
        for _ in self._threads:
            self._jobs.put(None)
        for supervisor in self._supervisors:
            supervisor.close()

    def _work(self, supervisor: Supervisor, number: int, slot: int) -> None:
        name = f"local{number}/{supervisor.device}"
        while slot < supervisor.slots and (order := self._jobs.get()):
            self._attempt(supervisor, name, order)

    def _attempt(self, supervisor: Supervisor, name: str, order: _Order) -> None:
        job, alone, avoid, cancelled = order
        if avoid and supervisor.hardware.kind in avoid:
            self._deliveries.put(Delivery(job.id, name, Fault("declined")))
            return
        self.state.running[job.id] = name
        attempt = supervisor.run(job, self._dataset_file, alone, lambda: not cancelled.is_set())
        self.state.running.pop(job.id, None)
        self._has_trained |= not isinstance(attempt, Fault)
        if not cancelled.is_set():
            self._deliveries.put(Delivery(job.id, name, supervisor.hardware.annotate(attempt)))
        if isinstance(attempt, Fault) and attempt.kind == "worker":
            log.warning("%s took itself out: %s", name, attempt.summary)
            self._removed[supervisor] = attempt.summary
            control = control_job(job), self._dataset_file, True, lambda: True
            wait_until_fit(partial(supervisor.run, *control), self._closed)
            self._removed.pop(supervisor, None)
