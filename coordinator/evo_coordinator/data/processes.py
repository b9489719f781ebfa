"""Map a function over tasks in fresh interpreters.

`multiprocessing` would either fork a process that may hold threads, or run the user's script
again in each child. These children import only the function, and end when their pipe closes.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe, wait
from typing import TypeVar, cast

from evo_shared.errors import EvofarmError, FarmError

Task = TypeVar("Task")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class Helpers(ExitStack):
    """Child processes that have imported a module. Leaving the `with` block ends them."""

    def __init__(self, module: str, work: str = "decodes images") -> None:
        super().__init__()
        self._module, self._work = module, work
        self._pipes: list[Connection] = []

    def grow_to(self, count: int) -> None:
        """It does not wait for them. One helper would be no quicker than none."""
        while count > 1 and len(self._pipes) < count:
            self._pipes.append(_start(self, self._module))

    def map_unordered(
        self, function: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> Iterator[tuple[int, Result]]:
        """Yield each task's position and result. An expected error is raised here."""
        if not self._pipes or len(tasks) == 1:
            yield from enumerate(map(function, tasks))
            return
        waiting = iter(enumerate(tasks))
        running: dict[Connection, int] = {}

        def feed(pipe: Connection) -> None:
            if following := next(waiting, None):
                running[pipe], task = following
                pipe.send((function, task))

        try:
            for pipe in self._pipes:
                feed(pipe)
            while running:
                for pipe in cast(list[Connection], wait(list(running))):
                    position, result = running.pop(pipe), pipe.recv()
                    if isinstance(result, EvofarmError):
                        raise result
                    feed(pipe)
                    yield position, result
        except (EOFError, ConnectionError) as error:
            raise FarmError(f"a process that {self._work} died, perhaps out of memory") from error


def _start(children: ExitStack, module: str) -> Connection:
    ours, theirs = Pipe()
    children.enter_context(ours)
    with theirs:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), module],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            process_group=0,  # Ctrl-C is the parent's to handle
        )
    children.enter_context(child)
    children.callback(child.kill)
    return ours


if __name__ == "__main__":
    import_module(sys.argv[2])
    with Connection(int(sys.argv[1])) as parent, suppress(EOFError, ConnectionError):
        while True:
            called, argument = parent.recv()
            try:
                parent.send(called(argument))
            except EvofarmError as error:
                parent.send(error)
