"""The many ways in which torch and CUDA's libraries say that memory has run out."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_NO_MEMORY = re.compile(r"out of memory|allocate memory|ALLOC(ATION)?_FAILED")
# torch says this when no cuDNN plan's workspace fits, and also when cuDNN is broken.
_NO_PLAN = re.compile(r"unable to find (an engine|a valid cuDNN algorithm)", re.IGNORECASE)
_CPU = torch.device("cpu")


@contextmanager
def memory_errors(device: torch.device = _CPU) -> Iterator[None]:
    """Raise each as a MemoryError, which is a fault and not the candidate's crash."""
    before = _failed_allocations(device)
    try:
        yield
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        if _NO_MEMORY.search(str(error)):
            raise MemoryError(cause) from error
        if _NO_PLAN.search(cause) and _failed_allocations(device) > before:
            raise MemoryError(f"no workspace of cuDNN's fits ({cause})") from error
        raise


def _failed_allocations(device: torch.device) -> int:
    return torch.cuda.memory_stats(device).get("num_ooms", 0) if device.type == "cuda" else 0
