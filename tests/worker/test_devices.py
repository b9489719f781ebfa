import subprocess
import sys
from unittest.mock import Mock

import pynvml
import pytest

from evo_shared.errors import InputError
from evo_worker.engines import devices


@pytest.mark.parametrize(
    ("gpus", "spec", "expected"),
    [
        (2, "cpu", ["cpu"]),
        (2, "auto", ["cuda:0", "cuda:1"]),
        (2, "cuda", ["cuda:0", "cuda:1"]),
        (3, "cuda:2,0,2", ["cuda:2", "cuda:0"]),
    ],
)
def test_devices(
    monkeypatch: pytest.MonkeyPatch, gpus: int, spec: str, expected: list[str]
) -> None:
    monkeypatch.setattr(devices, "_gpu_problems", lambda: [None] * gpus)
    assert devices.resolve_devices(spec, pytest.fail) == expected


@pytest.mark.parametrize(
    ("gpus", "spec", "message"),
    [
        (2, "cuda:0,2", "no cuda:2"),
        *((1, spec, "unknown device") for spec in ("", "gpu", "cuda:", "cuda:-1", "cuda:0,")),
    ],
)
def test_refusals(monkeypatch: pytest.MonkeyPatch, gpus: int, spec: str, message: str) -> None:
    monkeypatch.setattr(devices, "_gpu_problems", lambda: [None] * gpus)
    with pytest.raises(InputError, match=message):
        devices.resolve_devices(spec, pytest.fail)


def test_the_cpu_is_named_without_importing_torch() -> None:
    code = (
        "import sys; from evo_worker.engines.devices import resolve_devices\n"
        "print(resolve_devices('cpu', print), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['cpu'] False\n"


def test_without_a_driver_auto_is_the_cpu_and_cuda_is_refused(monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlInit", Mock(side_effect=pynvml.NVMLError_LibraryNotFound()))
    assert devices.resolve_devices("auto", pytest.fail) == ["cpu"]
    with pytest.raises(InputError, match="needs a CUDA GPU"):
        devices.resolve_devices("cuda:0", pytest.fail)


def test_auto_leaves_out_only_the_gpu_that_cannot_train(monkeypatch):
    monkeypatch.setattr(devices, "_gpu_problems", lambda: ["it is old", None])
    warnings = []
    assert devices.resolve_devices("auto", warnings.append) == ["cuda:1"]
    assert warnings == ["cuda:0 is not used: it is old"]
    assert devices.resolve_devices("cuda:1", pytest.fail) == ["cuda:1"]
    with pytest.raises(InputError, match="cuda:0 cannot train: it is old"):
        devices.resolve_devices("cuda", pytest.fail)


@pytest.mark.parametrize(
    ("capability", "built", "remedy"),
    [
        ((8, 9), ["sm_75", "sm_86"], None),
        ((9, 0), ["sm_90a"], None),
        ((12, 1), ["sm_90", "compute_90"], None),
        ((7, 0), ["sm_75", "sm_120", "compute_120"], "CUDA 12.6"),
        ((12, 0), ["sm_50", "sm_90"], "newest CUDA"),
        ((3, 7), ["sm_75"], "No build"),
    ],
)
def test_which_build_has_kernels_for_a_gpu(capability, built, remedy):
    problem = devices.missing_kernels("A GPU", capability, built)
    assert problem is None if remedy is None else remedy in problem
