"""The parent's handle on one training process."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from multiprocessing.connection import Pipe

import msgspec

from evo_shared.process.machine import ONE_THREAD
from evo_shared.process.messages import Cancel, Done, FallBack, Heartbeat, Order, Setup
from evo_shared.protocol.fault import Attempt, Fault
from evo_shared.protocol.job import Job

# A process does not get these from its own code. SIGKILL is also the kernel's answer to low memory.
_FROM_OUTSIDE = {signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


@dataclass
class Running:
    """One job inside a training process."""

    number: int
    alone: bool
    advanced_at: float | None = None
    attempt: Attempt = field(default_factory=lambda: Fault("returned"))
    done: threading.Event = field(default_factory=threading.Event)


class TrainingProcess:
    def __init__(self, setup: Setup, on_fall_back: Callable[[FallBack], None]) -> None:
        self._on_fall_back = on_fall_back
        self._connection, theirs = Pipe()
        arguments = str(theirs.fileno()), msgspec.json.encode(setup).decode()
        # `multiprocessing` would fork a process that holds threads, or run the user's script again.
        with theirs:
            self._process = subprocess.Popen(
                # -P keeps the user's files from shadowing modules.
                [sys.executable, "-P", "-m", "evo_shared.process.child", *arguments],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=2,
                env=os.environ | ONE_THREAD,
                start_new_session=True,  # Ctrl-C is the parent's to handle
            )
        self._lock = threading.Lock()
        self._numbers = count()
        self._running: dict[int, Running] = {}
        self._end: Fault | None = None
        self.heard_at = time.monotonic()
        self.warm = False  # it has trained, so its imports and compilation are behind it
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    @property
    def alive(self) -> bool:
        return self._end is None

    def start(self, job: Job, dataset_file: str) -> Running:
        with self._lock:
            running = Running(next(self._numbers), alone=not self._running)
            if self._end is not None:
                running.attempt = self._end
                running.done.set()
                return running
            for neighbour in self._running.values():
                neighbour.alone = False
            self._running[running.number] = running
            self._send(Order(running.number, job, os.fsencode(dataset_file)))
        return running

    def cancel(self, running: Running) -> None:
        with self._lock:
            self._send(Cancel(running.number))

    def kill(self) -> None:
        self._process.kill()
        # A process stuck in a driver call cannot die, and must not hold up its replacement.
        self._listener.join(5)
        self._finish_all(Fault("killed", "the training process was replaced"))

    def _send(self, message: Order | Cancel) -> None:
        with suppress(OSError):  # the listener reports the process's end
            self._connection.send_bytes(msgspec.msgpack.encode(message))

    def _listen(self) -> None:
        decoder = msgspec.msgpack.Decoder(Heartbeat | Done | FallBack)
        with suppress(EOFError, OSError):
            while True:
                self._receive(decoder.decode(self._connection.recv_bytes()))
        code = self._process.wait()
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        outside = -code in _FROM_OUTSIDE
        self._finish_all(
            Fault("killed" if outside else "crash", f"the training process ended: {cause}")
        )
        with self._lock:
            self._connection.close()

    def _receive(self, message: Heartbeat | Done | FallBack) -> None:
        self.heard_at = time.monotonic()
        if isinstance(message, Heartbeat):
            self.warm |= bool(message.advanced)
            for number in message.advanced:
                if running := self._running.get(number):
                    running.advanced_at = self.heard_at
        elif isinstance(message, FallBack):
            self._on_fall_back(message)
            self._finish_all(Fault("returned", "the worker falls back to a slower way"))
            self._process.kill()
        elif message.number is not None:
            with self._lock:
                if running := self._running.pop(message.number, None):
                    running.attempt = message.attempt
                    running.done.set()
        elif isinstance(message.attempt, Fault):
            self._finish_all(message.attempt)

    def _finish_all(self, fault: Fault) -> None:
        with self._lock:
            self._end = self._end or fault
            while self._running:
                _, running = self._running.popitem()
                running.attempt = self._end
                running.done.set()
