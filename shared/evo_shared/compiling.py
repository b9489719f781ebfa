"""Where Numba's compiled kernels are kept."""

import hashlib
from collections.abc import Callable
from functools import cache
from inspect import getfile
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import config
from numba.core.registry import cpu_target

Function = TypeVar("Function", bound=Callable[..., Any])

_TARGET = cpu_target.target_context.codegen().magic_tuple()
CPU_FEATURES = _TARGET[2].split(",")


def compiled(function: Function, **options: Any) -> Function:
    """Compile a function at its first call, and keep the result in the user's cache folder."""
    settings = vars(config)
    chosen = settings["CACHE_DIR"]
    base = chosen or platformdirs.user_cache_dir("evofarm")
    settings["CACHE_DIR"] = str(Path(base, f"kernels-{_version(Path(getfile(function)).parent)}"))
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **options)(function))
    except RuntimeError:  # no folder is writable
        return cast(Function, numba.njit(nogil=True, **options)(function))
    finally:
        settings["CACHE_DIR"] = chosen


@cache
def _version(folder: Path) -> str:
    # Numba notices changes to a kernel's own file only, not to the files of what it calls. And
    # unlike machines that share a home would race to number their entries in one folder.
    sources = [path.read_bytes() for path in sorted(folder.glob("*.py"))]
    return hashlib.sha256(repr((sources, _TARGET, numba.__version__)).encode()).hexdigest()[:16]
