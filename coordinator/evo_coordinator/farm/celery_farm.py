"""The real farm: Celery daemons behind a Redis.

A message can vanish and a worker can die, so nothing relies on either. A job that is neither in
the queue nor under a lease, twice in a row, is delivered as lost, and the retry policy takes over.
"""

import getpass
import io
import logging
import socket
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import redis
from kombu.exceptions import OperationalError

from evo_coordinator.farm.base import Delivery, FarmState
from evo_shared.image_files import printable
from evo_shared.protocol.fault import Attempt, Fault
from evo_shared.protocol.job import Job, Outcome, Trained
from evo_shared.queue.blobs import Blobs, TransferError
from evo_shared.queue.board import Board, Report, Ticket
from evo_shared.queue.broker import QUEUE_KEYS, RETRY_PRIORITY, TASK, USUAL_PRIORITY, Broker
from evo_shared.queue.registry import Registry, RunEntry, WorkerEntry
from evo_shared.version import VERSION

log = logging.getLogger(__name__)
SWEEP_SECONDS = 0.5
GRACE_SECONDS = 5  # after an outage, for workers to take up their leases and report
DOWNLOADS = 4  # of weights, at once
_OUTAGE = (redis.RedisError, OperationalError, ConnectionError, TimeoutError)


class CeleryFarm:
    def __init__(self, broker: Broker, run: str, dataset_file: Path, dataset: str) -> None:
        self._broker, self._run = broker, run
        self._folder = printable(str(dataset_file.resolve().parent))
        self._client, self._app = broker.connect(), broker.celery()
        self._closed = threading.Event()
        self._board, self._blobs = Board(self._client, run), Blobs(self._client, self._closed)
        self._workers = Registry(self._client, WorkerEntry)
        self._runs = Registry(self._client, RunEntry)
        self._unsent: dict[str, tuple[Ticket, bool]] = {}
        self._sent: set[str] = set()
        self._unseen: set[str] = set()  # in neither queue nor lease at the last sweep
        self._read_to = b"0"
        self._stored: list[bytes] = []  # reports that have been delivered
        self._downloader = ThreadPoolExecutor(DOWNLOADS)
        self._downloads: dict[bytes, tuple[Report, Future[Attempt]]] = {}
        self._kinds: set[str] = set()
        self._wants_told = False
        self._sweep_at = self._grace_until = 0.0
        self._delivered = self._delivery_rate = 0
        self.state = FarmState()
        with suppress(*_OUTAGE):
            self._count_workers()
        self._offer = self._blobs.offer(dataset, dataset_file.open("rb"))

    def room(self) -> int:
        # A short queue lets several runs take turns. Very quick jobs need a longer one.
        held = len(self._sent) + len(self._unsent) + len(self._downloads)
        return 2 * max(self.state.slots, 1) + self._delivery_rate // 5 - held

    def kinds(self) -> set[str]:
        return self._kinds

    def submit(
        self, job: Job, *, alone: bool = False, retry: bool = False, avoid: tuple[str, ...] = ()
    ) -> None:
        if all(report.job != job.id for report, _ in self._downloads.values()):
            self._unsent[job.id] = Ticket(self._run, job, alone, avoid), retry

    def collect(self, seconds: float) -> list[Delivery]:
        deliveries: list[Delivery] = []
        try:
            self._forget_stored()
            if not self._wants_told:  # what finished while we were away must not be sent again
                self._read_to = b"0"
                self._receive(0, deliveries)
                if deliveries:
                    return deliveries
            self._send()
            self._receive(seconds, deliveries)
            if time.monotonic() >= self._sweep_at:
                self._sweep(deliveries)
        except _OUTAGE as error:
            self._wants_told, self._unseen = False, set()
            self._grace_until = time.monotonic() + seconds + GRACE_SECONDS
            self.state.broker_up, self.state.running = False, {}
            if not (self.state.waiting_for or "").startswith("the broker"):
                self.state.waiting_for = f"the broker {self._broker.url} ({error})"
            time.sleep(seconds)
        return deliveries

    def cancel(self) -> None:
        self._unsent.clear()
        self._sent.clear()
        self._wants_told, self.state.running = False, {}

    def close(self) -> None:
        self.cancel()
        self._closed.set()
        self._downloader.shutdown(cancel_futures=True)
        self._offer.join()
        # If Redis is away, the run's keys expire and its jobs are dropped all the same.
        with suppress(*_OUTAGE):
            self._forget_stored()
            self._send()
            for key, message in self._own_messages():
                self._client.lrem(key, 1, message)
            self._runs.leave(self._run)
            self._board.drop_empty_stream()
        self._app.close()
        self._client.close()

    def _forget_stored(self) -> None:
        self._board.forget(self._stored)
        self._stored = []

    def _send(self) -> None:
        if not self._wants_told:
            self._board.want([*self._sent, *self._unsent], only=True)
            self._wants_told = True
        elif self._unsent:
            self._board.want(self._unsent)
        for job, (ticket, retry) in list(self._unsent.items()):
            self._app.send_task(
                TASK,
                [msgspec.json.encode(ticket).decode()],
                task_id=f"{self._run}-{job}",
                priority=RETRY_PRIORITY if retry else USUAL_PRIORITY,
                argsrepr="",
                ignore_result=True,
            )
            self._sent.add(job)
            del self._unsent[job]

    def _receive(self, seconds: float, deliveries: list[Delivery]) -> None:
        for entry, report in self._board.read(seconds, self._read_to).items():
            self._read_to = entry
            if entry in self._downloads:
                continue
            if report.outcome and report.weights:
                download = self._downloader.submit(self._download, report.outcome, report.weights)
                self._downloads[entry] = report, download
            else:
                self._stored.append(entry)
                # An outcome may also be one that finished while no coordinator was there.
                if not (report.outcome or report.job in self._sent):
                    continue
                fault = report.fault or Fault("lost", "the report was empty")
                attempt = Trained(report.outcome) if report.outcome else fault
                deliveries.append(Delivery(report.job, report.worker, attempt))
            self._sent.discard(report.job)
            self._unsent.pop(report.job, None)
            self.state.running.pop(report.job, None)
            self._delivered += report.outcome is not None
        for entry, (report, download) in list(self._downloads.items()):
            if download.done():
                deliveries.append(Delivery(report.job, report.worker, download.result()))
                self._stored.append(entry)
                del self._downloads[entry]

    def _download(self, outcome: Outcome, digest: str) -> Attempt:
        weights = io.BytesIO()
        try:
            self._blobs.fetch(digest, weights)
        except TransferError as error:
            return Fault("lost", f"the file of weights did not arrive: {error}")
        return Trained(outcome, weights.getvalue())

    def _sweep(self, deliveries: list[Delivery]) -> None:
        self._sweep_at = time.monotonic() + SWEEP_SECONDS
        self._delivery_rate, self._delivered = self._delivered, 0
        if not self._board.stay_alive():
            self._wants_told = False
        queued = b"".join(message for _, message in self._own_messages())
        last_seen_on, running = self.state.running, self._board.holders(list(self._sent))
        unseen = {job for job in self._sent - running.keys() if job.encode() not in queued}
        for job in unseen & self._unseen if time.monotonic() > self._grace_until else ():
            cause = "its lease lapsed" if job in last_seen_on else "its message vanished"
            deliveries.append(Delivery(job, last_seen_on.get(job, ""), Fault("lost", cause)))
            self._sent.remove(job)
        self._unseen = unseen & self._sent
        self.state.running = running | {j: last_seen_on[j] for j in self._unseen & {*last_seen_on}}
        self._count_workers()
        self._runs.announce(
            RunEntry(
                name=self._run,
                host=socket.gethostname(),
                version=VERSION,
                owner=_owner(),
                folder=self._folder,
                queued=len(self._sent) - len(running),
                running=len(running),
            )
        )
        self.state.broker_up = True

    def _count_workers(self) -> None:
        usable = [worker for worker in self._workers.members() if not worker.problem]
        self.state.slots = sum(worker.slots for worker in usable)
        self._kinds = {worker.hardware for worker in usable}
        self.state.cpu_only = bool(usable) and all(worker.device == "cpu" for worker in usable)
        wanted = "a worker: start one with `evo-worker start`, or see `evo-coord workers`"
        self.state.waiting_for = None if usable else wanted

    def _own_messages(self) -> list[tuple[str, Any]]:
        queues: Any = [self._client.lrange(key, 0, -1) for key in QUEUE_KEYS]
        mark = f"{self._run}-".encode()
        return [
            (k, m) for k, queue in zip(QUEUE_KEYS, queues, strict=True) for m in queue if mark in m
        ]


def _owner() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
