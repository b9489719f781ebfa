"""A null GPU: stand-ins for the CUDA 13 runtime, cuBLAS, cuDNN and NVML, loaded with LD_PRELOAD.

Under it, torch runs its real allocator, generators, autograd, optimizers and CUDA graphs. Kernels
do nothing, and a copy to the host gives zeros. So it shows which calls are made and whether they
are legal, and nothing of numerics, the driver or speed. `python -m tests.null_gpu COMMAND...`
runs any command under it. These variables change it:

    NULL_CC                 the compute capability, 90; under 75 every launch fails
    NULL_DRIVER             the driver's CUDA version, 13000; under that CUDA finds no device
    NULL_DRIVER_NOT_LOADED  NVML cannot start
    NULL_GB, NULL_WS_GB     the GPU's memory, 80, and the workspace of each cuDNN plan, 0
    NULL_BROKEN_CUDNN       every convolution fails
"""

import hashlib
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from importlib.metadata import requires
from pathlib import Path

import platformdirs

ILLEGAL = "NULL GPU: illegal call"  # on stderr
_HERE = Path(__file__).parent
_HEADERS = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")


def missing():
    """Why it cannot be built or used here, if so."""
    if not (shutil.which("gcc") and shutil.which("g++")):
        return "the null GPU needs gcc and g++"
    header = _HEADERS / "cuda_runtime_api.h"
    if not header.exists() or "CUDART_VERSION  13" not in header.read_text(errors="replace"):
        return "the null GPU needs the CUDA 13 headers; set CUDA_HOME"
    if not any("-cu13" in requirement for requirement in requires("torch")):
        return "the null GPU needs torch's CUDA 13 build"
    return None


def environment():
    """The variables that give a process the null GPU. It is built once for each version."""
    sources = b"".join(path.read_bytes() for path in sorted(_HERE.glob("*.[ch]*")))
    name = f"null-gpu-{hashlib.sha256(sources).hexdigest()[:12]}"
    built = platformdirs.user_cache_path("evofarm", ensure_exists=True) / name
    if not built.exists():
        with tempfile.TemporaryDirectory(dir=built.parent) as scratch:
            _build(Path(scratch, name))
            with suppress(OSError):  # another test was quicker
                Path(scratch, name).rename(built)
    return {"LD_LIBRARY_PATH": str(built), "LD_PRELOAD": str(built / "libcuda.so.1")}


def _build(folder):
    folder.mkdir()
    runtime = f"-I{_HEADERS}", _HERE / "runtime.cpp", _HERE / "libraries.cpp", "no_ops.o"
    for compiler, *arguments in (
        ("gcc", "-shared", _HERE / "nvml.c", "-o", "libnvidia-ml.so.1"),
        ("gcc", "-c", _HERE / "no_ops.c"),
        ("g++", "-std=c++17", "-shared", *runtime, "-Wl,-soname,libcuda.so.1", "-olibcuda.so.1"),
    ):
        subprocess.run([compiler, "-O1", "-fPIC", *arguments], cwd=folder, check=True)
