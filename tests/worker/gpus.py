"""A real GPU where there is one, and a stand-in that runs the GPU's code on the CPU.

The stand-in's graph records torch's operations with their host values, and replays those alone.
So it shows what a capture would freeze or refuse, and nothing of streams, memory or speed.
"""

import sys
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock, patch

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from evo_worker.engines.cuda.engine import CudaEngine

needs_gpu = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU"),
]
GPUS = ["stand-in", pytest.param("cuda:0", marks=needs_gpu)]
_WAITING = {"_local_scalar_dense", "nonzero", "bincount", "equal", "masked_select"}


class TapedGraph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.tape, self.replays = [], 0

    def register_generator_state(self, generator):
        pass

    def reset(self):
        self.tape = []

    def capture_begin(self, pool, capture_error_mode):
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if operation.overloadpacket.__name__ in _WAITING:
            raise RuntimeError(f"{operation} is not permitted while a stream is capturing")
        result = operation(*args, **kwargs)
        if operation.namespace == "aten":
            self.tape.append((operation, args, kwargs, result, torch.is_grad_enabled()))
        return result

    def replay(self):
        self.replays += 1
        if self.replays == 1:  # unlike a real capture, this one has run its operations
            return
        fresh = {}
        with torch.no_grad():
            for operation, args, kwargs, recorded, grad_mode in self.tape:
                args, kwargs = tree_map(lambda old: fresh.get(id(old), old), (args, kwargs))
                # oneDNN's LSTM keeps what its backward pass needs only in grad mode.
                with torch.set_grad_enabled(grad_mode and "mkldnn_rnn" in str(operation)):
                    results = tree_leaves(operation(*args, **kwargs))
                for old, new in zip(tree_leaves(recorded), results, strict=True):
                    if isinstance(old, torch.Tensor):
                        fresh[id(old)] = new.detach()


@contextmanager
def stand_in(gigabytes=80.0, graph=TapedGraph):
    """Gives what stands for `torch.cuda`. It is a GPU without bfloat16."""
    total = int(gigabytes * 1e9)
    cuda = Mock(spec=torch.cuda, CUDAGraph=graph, stream=lambda _: nullcontext())
    cuda.get_device_properties.return_value = SimpleNamespace(
        name="stand-in", major=6, total_memory=total
    )
    cuda.mem_get_info.return_value, cuda.memory_reserved.return_value = (total, total), 0
    with ExitStack() as stack:
        for module in "engine", "graphs", "queued":
            stack.enter_context(patch(f"evo_worker.engines.cuda.{module}.cuda", cuda))
        for module in "adam", "adamax", "adadelta":
            supported = "_get_capturable_supported_devices"
            stack.enter_context(
                patch.object(sys.modules[f"torch.optim.{module}"], supported, lambda **_: ["cpu"])
            )
        yield cuda


@contextmanager
def gpu_named(name):
    """Gives a maker of engines on it."""
    with stand_in() if name == "stand-in" else nullcontext():
        device = torch.device("cpu" if name == "stand-in" else name)
        yield partial(CudaEngine, device, memory=None, graphs=True)
