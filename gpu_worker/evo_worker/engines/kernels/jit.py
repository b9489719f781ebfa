"""How kernels are compiled, and the arrays that they work on."""

import math
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import DTypeLike, NDArray

from evo_shared.compiling import Function, compiled

Floats = NDArray[np.float32]

CACHE_LINE = 64
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",  # a check for division by zero would keep loops from vectorising
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
    "_nrt": False,  # kernels allocate nothing, so they need no reference counts
}


def kernel(function: Function) -> Function:
    return compiled(function, **_OPTIONS)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def empty(*shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """An array that starts on a cache line, since a load across two lines costs double."""
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)


def zeros(*shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    array = empty(*shape, dtype=dtype)
    array.fill(0)
    return array


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
