"""Runs jobs in a training process, and decides whose fault it is when one fails."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from evo_shared.process.handle import Running, TrainingProcess
from evo_shared.process.hardware import Hardware
from evo_shared.process.messages import FallBack, Setup
from evo_shared.protocol.fault import Attempt, Fault
from evo_shared.protocol.job import Job, control_job

log = logging.getLogger(__name__)
KeepGoing = Callable[[], bool]
POLL_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 60
SLOWEST_FLOPS_PER_SECOND = 1e9


def wait_until_fit(probe: Callable[[], Attempt], stopping: threading.Event) -> bool:
    """Try a control job ever less often until it trains. False if the worker stops first."""
    pause = 1.0
    while not stopping.wait(pause):
        attempt = probe()
        # Without the dataset there is nothing to fail on, and the next job will tell.
        if not isinstance(attempt, Fault) or attempt.kind == "no-data":
            return True
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
    return False


@dataclass(frozen=True)
class Timeouts:
    """Seconds before a training process is ended. Large networks get more for their steps."""

    first_step: float = 300  # imports, compilation and loading the data
    step: float = 60
    silence: float = 10  # not even a heartbeat, as from a frozen process
    idle: float = 60  # on a GPU, all of whose memory only the process's end gives back


class Supervisor:
    """One device's training process. Up to `slots` threads may call `run` at once."""

    def __init__(self, setup: Setup, timeouts: Timeouts | None = None) -> None:
        self.setup, self.device = setup, setup.device
        self.hardware = Hardware(setup.device, setup.memory)
        self.fallbacks: list[str] = []  # what was given up, and why
        self._timeouts = timeouts or Timeouts()
        self._changed = threading.Condition()
        self._busy = 0
        self._entrance = threading.Lock()
        self._closed = False
        self._process = TrainingProcess(setup, self._fall_back)
        if setup.device != "cpu":
            threading.Thread(target=self._release_when_idle, daemon=True).start()

    @property
    def slots(self) -> int:
        """It falls to one if jobs disturb each other."""
        return self.setup.slots

    def run(self, job: Job, dataset_file: str, alone: bool, keep_going: KeepGoing) -> Attempt:
        """Train a job. `keep_going` is called several times a second, and may cancel it."""
        attempt = self._in_slots(job, dataset_file, self.slots if alone else 1, keep_going)
        if not isinstance(attempt, Fault) or attempt.kind == "returned":
            return attempt
        control = self._in_slots(control_job(job), dataset_file, self.slots, keep_going)
        if not isinstance(control, Fault):
            return attempt
        # Killed twice running is the kernel's answer to a dataset that does not fit.
        if control.kind == "returned" or (control.kind == "killed" and attempt.kind != "killed"):
            return replace(attempt, alone=False)  # nothing was learnt, so nobody is blamed
        return Fault("worker", control.detail)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._process.kill()

    def _fall_back(self, fallback: FallBack) -> None:
        if fallback.setup != self.setup:
            log.warning("%s", fallback.message)
            self.fallbacks.append(fallback.message)
        self.setup = fallback.setup

    def _release_when_idle(self) -> None:
        with self._changed:
            while not self._closed:
                # Every job's end notifies, so a wait that times out has seen none.
                if not self._changed.wait(self._timeouts.idle) and not self._busy:
                    self._process.kill()

    def _in_slots(self, job: Job, dataset_file: str, slots: int, keep_going: KeepGoing) -> Attempt:
        if not self._take(slots, keep_going):
            return Fault("returned")
        try:
            with self._changed:
                if self._closed:
                    return Fault("returned")
                if not self._process.alive:
                    self._process.kill()
                    try:
                        self._process = TrainingProcess(self.setup, self._fall_back)
                    except OSError as error:
                        return Fault("memory", f"no training process can be started: {error}")
                process = self._process
            running = process.start(job, dataset_file)
            attempt = self._watch(process, running, job, keep_going)
            if not isinstance(attempt, Fault) or attempt.kind == "returned":
                return attempt
            # A failure may have poisoned the process. Low memory alone spares the neighbours.
            if running.alone or attempt.kind != "memory":
                process.kill()
            return replace(attempt, alone=running.alone)
        finally:
            with self._changed:
                self._busy -= slots
                self._changed.notify_all()

    def _take(self, slots: int, keep_going: KeepGoing) -> bool:
        """Wait for slots. One waiter holds the entrance, so a job that needs all gets its turn."""
        while not self._entrance.acquire(timeout=POLL_SECONDS):
            if not keep_going():
                return False
        try:
            while keep_going():
                with self._changed:
                    if self._changed.wait_for(
                        lambda: not self._busy or self._busy + slots <= self.slots, POLL_SECONDS
                    ):
                        self._busy += slots
                        return True
            return False
        finally:
            self._entrance.release()

    def _watch(
        self, process: TrainingProcess, running: Running, job: Job, keep_going: KeepGoing
    ) -> Attempt:
        cost = job.architecture.cost(job.shape)
        slow_step = 3 * cost.flops * cost.batch_size / SLOWEST_FLOPS_PER_SECOND
        allowed, started = self._timeouts, time.monotonic()
        while not running.done.wait(POLL_SECONDS):
            if not keep_going():
                process.cancel(running)
                if not running.done.wait(2):
                    process.kill()
                return Fault("returned") if isinstance(running.attempt, Fault) else running.attempt
            if running.advanced_at is None:
                due = started + allowed.first_step
            else:
                due = running.advanced_at + allowed.step
            if process.warm:
                due = min(due, process.heard_at + allowed.silence)
            if time.monotonic() > due + slow_step:
                idle = time.monotonic() - (running.advanced_at or started)
                return Fault("hung", f"the training made no progress for {idle:.0f} s")
        return running.attempt
