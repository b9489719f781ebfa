"""Map a function over tasks in fresh interpreters, which import only that function."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from multiprocessing.connection import Connection, wait
from typing import TypeVar, cast

from evo_shared.children import start_child
from evo_shared.errors import EvofarmError, FarmError

Task = TypeVar("Task")
Result = TypeVar("Result")


class Helpers(ExitStack):
    """Child processes that have imported a module. Leaving the `with` block ends them."""

    def __init__(self, module: str, work: str = "decodes images") -> None:
        super().__init__()
        self._module, self._work = module, work
        self._pipes: list[Connection] = []

    def grow_to(self, count: int) -> None:
        """It does not wait for them. One helper would be no quicker than none."""
        while count > 1 and len(self._pipes) < count:
            child, pipe = start_child(__name__, self._module, PYTHONPATH=os.pathsep.join(sys.path))
            self._pipes.append(self.enter_context(pipe))
            self.callback(self.enter_context(child).kill)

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


if __name__ == "__main__":
    import_module(sys.argv[2])
    with Connection(int(sys.argv[1])) as parent, suppress(EOFError, ConnectionError):
        while True:
            called, argument = parent.recv()
            try:
                parent.send(called(argument))
            except EvofarmError as error:
                parent.send(error)
