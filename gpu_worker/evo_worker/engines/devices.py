"""Which devices a `--device` option names. This does not import torch unless there is a GPU."""

import re
import warnings
from collections.abc import Callable, Sequence

import pynvml

from evo_shared.errors import EvofarmError, FarmError, InputError

GPU_SLOTS = 8
MOST_GPU_SLOTS = 24  # each needs a stream of its own, and torch has 32
_OLD_BUILD = "install torch's CUDA 12.6 build (cu126)"


class _NoDriverError(InputError):
    """On a machine without NVIDIA's driver, `auto` has nothing to explain."""


def slots_on(device: str, asked: int | None) -> int:
    return (asked or 1) if device == "cpu" else min(asked or GPU_SLOTS, MOST_GPU_SLOTS)


def resolve_devices(spec: str, warn: Callable[[str], object]) -> list[str]:
    """The devices of `auto`, `cpu`, `cuda` or `cuda:0,2`, such as `["cuda:0", "cuda:2"]`.

    `auto` leaves out a GPU that cannot train, and tells `warn` why. The others refuse it.
    """
    if spec == "cpu":
        return ["cpu"]
    if not re.fullmatch(r"auto|cuda(:[0-9]{1,4}(,[0-9]{1,4})*)?", spec):
        raise InputError(f"unknown device {spec!r}: use auto, cpu, cuda, cuda:0 or cuda:0,2")
    try:
        problems = _gpu_problems()
    except EvofarmError as error:
        if spec != "auto":
            raise type(error)(f"device {spec} needs a CUDA GPU, but {error}") from None
        if not isinstance(error, _NoDriverError):
            warn(f"No GPU is used: {error}")
        return ["cpu"]
    listed, last = spec.partition(":")[2], len(problems) - 1
    indices = dict.fromkeys(map(int, listed.split(",")) if listed else range(last + 1))
    if max(indices) > last:
        raise InputError(f"there is no cuda:{max(indices)}: the last GPU is cuda:{last}")
    for index in indices:
        if problems[index] and spec != "auto":
            raise InputError(f"cuda:{index} cannot train: {problems[index]}")
        if problems[index]:
            warn(f"cuda:{index} is not used: {problems[index]}")
    return [f"cuda:{index}" for index in indices if not problems[index]] or ["cpu"]


def _gpu_problems() -> list[str | None]:
    """For each GPU, why torch cannot train on it. A FarmError is a driver that may yet come up."""
    try:
        pynvml.nvmlInit()
        driver = pynvml.nvmlSystemGetCudaDriverVersion() // 1000
        pynvml.nvmlShutdown()
    except pynvml.NVMLError_LibraryNotFound:
        raise _NoDriverError("NVIDIA's driver is not installed; try --device cpu") from None
    except pynvml.NVMLError as error:
        raise FarmError(f"NVIDIA's driver is not ready ({error}); check `nvidia-smi`") from None
    # Only torch knows what its build and CUDA_VISIBLE_DEVICES leave.
    import torch

    if torch.version.cuda is None:
        raise InputError(f"torch {torch.__version__} has no CUDA; install a CUDA build of it")
    with warnings.catch_warnings(action="ignore"):  # torch's own are long, and only warnings
        if torch.cuda.is_available():
            gpus = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
            built = torch.cuda.get_arch_list()
            return [missing_kernels(gpu.name, (gpu.major, gpu.minor), built) for gpu in gpus]
    if driver < int(torch.version.cuda.partition(".")[0]):
        raise InputError(
            f"NVIDIA's driver is too old: it has CUDA {driver}, and this torch needs CUDA "
            f"{torch.version.cuda}. Update the driver" + f", or {_OLD_BUILD}" * (driver == 12)
        )
    raise FarmError("CUDA finds none; check `nvidia-smi` and CUDA_VISIBLE_DEVICES")


def missing_kernels(name: str, capability: tuple[int, int], built: Sequence[str]) -> str | None:
    """`sm_86` runs on 8.6 to 8.9, and `compute_86` on everything from 8.6."""
    targets = [
        (kind, divmod(int(number), 10))
        for kind, number in re.findall(r"(\w+)_(\d+)", " ".join(built))
    ]
    if any(t <= capability and (kind == "compute" or t[0] == capability[0]) for kind, t in targets):
        return None
    if capability < (5, 0):
        remedy = "No build of torch that evofarm can use supports it"
    else:
        remedy = "To use it, " + (
            _OLD_BUILD if capability < (7, 5) else "install torch's build for the newest CUDA"
        )
    return (
        f"{name} has compute capability {capability[0]}.{capability[1]}, and this torch has "
        f"kernels for {', '.join(built)}. {remedy}"
    )
