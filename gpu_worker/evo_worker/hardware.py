"""What a training process needs to know of its device, and to set up for it."""

import contextlib
import ctypes
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path

import torch

from evo_worker.fast import simd

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def prepare_process(device: torch.device) -> None:
    # Every job is a new network, so oneDNN's kernels for the last thousand shapes are dead weight.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "128")
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # repeatable across streams
        torch.backends.cudnn.deterministic = True
        torch.backends.cudnn.benchmark = False
        torch.backends.cudnn.allow_tf32 = False  # a stored model's scores are in true float32
    elif _GLIBC:
        # glibc would hand large activations back to the kernel, and fault them in, at every step.
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 1 << 30)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        _GLIBC.mallopt(_M_ARENA_MAX, 1)  # a thread's own arena would map anything over 64 MB


@contextlib.contextmanager
def job_scope() -> Iterator[None]:
    """Apply the settings that hold for one thread alone, and give the job's memory back after."""
    torch.set_num_threads(1)  # so that a result does not depend on what runs beside it
    torch.set_flush_denormal(True)  # subnormals are slow
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        if _GLIBC:
            _GLIBC.malloc_trim(0)


def model_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    with contextlib.suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()


def has_native_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return simd.BFLOAT16
