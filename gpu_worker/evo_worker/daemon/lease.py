"""A worker's hold on one job."""

import threading
import time
from contextlib import suppress

import redis

from evo_shared.queue.board import Board

RENEWALS_PER_LEASE = 5
LONGEST_INTERVAL_SECONDS = 2  # within the time that a coordinator allows after an outage


class Lease:
    """Renewed only by `keep`, which is called for as long as the job makes progress."""

    def __init__(
        self, board: Board, job: str, holder: str, seconds: float, stopping: threading.Event
    ) -> None:
        self._board, self._terms, self._stopping = board, (job, holder, seconds), stopping
        self._interval = min(seconds / RENEWALS_PER_LEASE, LONGEST_INTERVAL_SECONDS)
        self._renewed_at = time.monotonic()
        self._held = False

    def claim(self) -> bool:
        self._held = self._board.claim(*self._terms)
        return self._held

    def keep(self) -> bool:
        """Whether to go on with the job."""
        if self._held and time.monotonic() - self._renewed_at >= self._interval:
            # Cut off from Redis, the job goes on: its outcome may still be the first.
            with suppress(redis.RedisError):
                self._held = self._board.renew(*self._terms)
            self._renewed_at = time.monotonic()
        return self._held and not self._stopping.is_set()
