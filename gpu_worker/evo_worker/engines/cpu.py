"""Training on one core of a CPU."""

import contextlib
import ctypes
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor

from evo_shared.protocol.job import Job
from evo_worker.engines.base import Beat, Equip, Learner, Step, Stepper, train_on
from evo_worker.engines.kernels import learner as kernels
from evo_worker.engines.kernels import simd
from evo_worker.models.cnn import Network
from evo_worker.training.resident import ResidentDataset
from evo_worker.training.scoring import finite_loss

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


class CpuEngine:
    def __init__(self) -> None:
        # Every job is a new network, so oneDNN's kernels for a thousand old shapes are dead weight.
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
        os.environ.setdefault("LRU_CACHE_CAPACITY", "128")
        if _GLIBC:
            # glibc would give large activations back to the kernel, and fault them in, every step.
            _GLIBC.mallopt(_M_MMAP_THRESHOLD, 1 << 30)
            _GLIBC.mallopt(_M_TRIM_THRESHOLD, 1 << 30)
            _GLIBC.mallopt(_M_ARENA_MAX, 1)  # a thread's own arena would map anything over 64 MB
        self.device, self.name = torch.device("cpu"), _model_name()
        self.bfloat16 = simd.BFLOAT16  # where it is emulated, it is many times slower than float32
        kernels.compile_kernels(self.bfloat16)

    @contextlib.contextmanager
    def admit(self, job: Job, data: ResidentDataset, beat: Beat) -> Iterator[Equip]:
        def equip(network: Network, by_class: Tensor, seed: int) -> Stepper:
            learner = kernels.KernelLearner(network, by_class, seed, self.bfloat16, job.weights)
            return _DirectStepper(learner, data)

        # Both settings hold for this thread alone.
        torch.set_num_threads(1)  # so that a result does not depend on what runs beside it
        torch.set_flush_denormal(True)  # subnormals are slow
        try:
            yield equip
        finally:
            torch.set_flush_denormal(False)
            if _GLIBC:
                _GLIBC.malloc_trim(0)

    def in_float32(self, network: Network) -> Network:
        return network.eval()


class _DirectStepper:
    def __init__(self, learner: Learner, data: ResidentDataset) -> None:
        self.learner, self._data = learner, data

    def begin_epoch(self, order: Tensor, warps: Tensor | None) -> None:
        self._order, self._warps, self._total = order, warps, 0.0

    def add(self, step: Step) -> None:
        batch = self._order[step.start : step.start + step.images]
        warps = self._warps if step.warped else None
        loss = train_on(self.learner, self._data, batch, warps, step.rate)
        self._total += finite_loss(loss) * step.images

    def end_epoch(self) -> float:
        return self._total


def _model_name() -> str:
    with contextlib.suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()
