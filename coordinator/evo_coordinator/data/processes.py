"""joblib's process pool, made to end quietly with its parent. Scripts need no `__main__` guard."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack
from typing import Any, TypeVar

from evo_shared.errors import FarmError
from evo_shared.process.machine import ONE_THREAD

Task = TypeVar("Task")
Result = TypeVar("Result")
# The user's files must not shadow modules, and a crash is reported in one line.
_VARIABLES = ONE_THREAD | {"PYTHONSAFEPATH": "1", "PYTHONFAULTHANDLER": ""}


class Pool:
    """Processes start when there are tasks for two or more, and `close` kills them."""

    def __init__(self, limit: int, work: str) -> None:
        self._limit, self._work, self._size = limit, work, 1
        self._executor: Any = None
        self._pending: dict[Future[Any], int] = {}

    def map_unordered(
        self, function: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> Iterator[tuple[int, Result]]:
        """Yield each task's position and result. Few are sent ahead, which bounds memory."""
        if (size := min(self._limit, len(tasks))) > self._size:
            self.close()
            self._executor, self._size = _start(size), size
        if self._executor is None:
            yield from enumerate(map(function, tasks))
            return
        try:
            for position, task in enumerate(tasks):
                self._pending[self._executor.submit(function, task)] = position
                yield from self._results(leaving=2 * self._size - 1)
            yield from self._results(leaving=0)
        except BrokenExecutor as error:
            raise FarmError(f"a process that {self._work} died, perhaps out of memory") from error

    def _results(self, leaving: int) -> Iterator[tuple[int, Any]]:
        while len(self._pending) > leaving:
            for future in wait(self._pending, return_when=FIRST_COMPLETED).done:
                yield self._pending.pop(future), future.result()

    def close(self) -> None:
        # loky's thread fails if it is told to kill while it has yet to send a task.
        while not all(future.running() or future.done() for future in self._pending):
            time.sleep(0.001)
        if self._executor:
            self._executor.shutdown(kill_workers=True)


def _start(processes: int) -> Any:
    from multiprocessing import resource_tracker

    from joblib.externals.loky import ProcessPoolExecutor

    with ExitStack() as stack:
        # loky's `env` would miss the processes that track its semaphores.
        for name in _VARIABLES:
            if name in os.environ:
                stack.callback(os.environ.update, {name: os.environ[name]})
            else:
                stack.callback(os.environ.pop, name)
        os.environ.update(_VARIABLES)
        pool = ProcessPoolExecutor(
            processes, initializer=_prepare, initargs=(os.getpid(),), env=_VARIABLES
        )
        resource_tracker.ensure_running()  # later, this would unblock the signal
        # Ctrl-C is the parent's to handle. Workers inherit the mask, and so never see it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        pool.submit(int)  # the first task starts them
    return pool


def _prepare(parent: int) -> None:
    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    os.dup2(2, 1)  # what a user's function prints must not mix with results
    gc.set_threshold(50_000)  # or it would walk the large libraries' objects as they load
