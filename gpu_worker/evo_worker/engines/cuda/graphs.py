"""One job's CUDA graphs, on the current stream, while other threads train other jobs."""

import threading
from collections.abc import Callable, Hashable

import torch
from torch import cuda

from evo_shared.protocol.fault import GraphsFailed
from evo_worker.memory import memory_errors

# A process captures one graph at a time, and may free no graph or cache meanwhile.
_CAPTURING = threading.Lock()


class Graphs:
    def __init__(self, enabled: bool, cache_bytes: int) -> None:
        self._enabled, self._cache_bytes = enabled, cache_bytes
        self._warm: set[Hashable] = set()
        self._graphs: dict[Hashable, cuda.CUDAGraph] = {}
        self._pool = cuda.graph_pool_handle()  # no step reads what another left there

    def run(self, kind: Hashable, step: Callable[[], None], generator: torch.Generator) -> None:
        """Take one step. All steps of a kind must launch the same kernels on the same tensors."""
        if not self._enabled or kind not in self._warm:
            # The first makes the optimizer's state and the libraries' plans, which no graph can.
            self._warm.add(kind)
            step()
            return
        if kind not in self._graphs:
            self._capture(kind, step, generator)
        self._graphs[kind].replay()

    def close(self) -> None:
        try:
            cuda.current_stream().synchronize()  # a cancelled job has steps under way
        finally:
            with _CAPTURING:
                # Not left to the destructor: a failed capture's traceback may still hold a graph.
                while self._graphs:
                    self._graphs.popitem()[1].reset()

    def _capture(
        self, kind: Hashable, step: Callable[[], None], generator: torch.Generator
    ) -> None:
        """Not `torch.cuda.graph`, which waits for the whole GPU and empties the cache."""
        try:
            with _CAPTURING, memory_errors(generator.device):
                if cuda.memory_reserved() > self._cache_bytes:
                    cuda.empty_cache()
                self._graphs[kind] = cuda.CUDAGraph()  # in no local, which a traceback would keep
                if torch.__version__ < "2.14":  # which finds the generator by itself
                    self._graphs[kind].register_generator_state(generator)
                self._graphs[kind].capture_begin(self._pool, capture_error_mode="thread_local")
                try:
                    step()
                finally:
                    self._graphs[kind].capture_end()
        except RuntimeError as error:
            # In a poisoned context `close` fails too, and so makes this a crash.
            cause = str(error.__context__ or error).partition("\n")[0]
            raise GraphsFailed(f"a step could not be captured: {cause}") from error
