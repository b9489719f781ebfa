"""How kernels are compiled and cached, and the arrays that they work on."""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import config
from numba.core.registry import cpu_target
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float32]
_Function = TypeVar("_Function", bound=Callable[..., Any])

CACHE_LINE = 64
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",  # a check for division by zero would keep loops from vectorising
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
    "_nrt": False,  # kernels allocate nothing, so they need no reference counts
}
_TARGET = cpu_target.target_context.codegen().magic_tuple()
CPU_FEATURES = _TARGET[2].split(",")
# Numba notices changes to a kernel's own file only, not to the files of what it calls. And unlike
# machines that share a home would race to number their entries in one folder.
_SOURCES = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
_VERSION = hashlib.sha256(repr((_SOURCES, _TARGET, numba.__version__)).encode()).hexdigest()[:16]


def kernel(function: _Function) -> _Function:
    """Compile a function at its first call, and keep the result in the user's cache folder."""
    settings = vars(config)
    chosen = settings["CACHE_DIR"]
    base = chosen or platformdirs.user_cache_dir("evofarm")
    settings["CACHE_DIR"] = str(Path(base, f"kernels-{_VERSION}"))
    try:
        return cast(_Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder is writable
        return cast(_Function, numba.njit(nogil=True, **_OPTIONS)(function))
    finally:
        settings["CACHE_DIR"] = chosen


def helper(function: _Function) -> _Function:
    """Compile a function that only kernels call."""
    return cast(_Function, numba.njit(**_OPTIONS)(function))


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
