import subprocess
import sys

import pytest

from evo_shared.errors import InputError
from evo_worker import devices


@pytest.mark.parametrize(
    ("cards", "spec", "expected"),
    [
        (0, "auto", ["cpu"]),
        (2, "cpu", ["cpu"]),
        (2, "auto", ["cuda:0", "cuda:1"]),
        (2, "cuda", ["cuda:0", "cuda:1"]),
        (3, "cuda:2,0,2", ["cuda:2", "cuda:0"]),
    ],
)
def test_devices(
    monkeypatch: pytest.MonkeyPatch, cards: int, spec: str, expected: list[str]
) -> None:
    monkeypatch.setattr(devices, "_usable_cards", lambda: cards)
    assert devices.resolve_devices(spec) == expected


@pytest.mark.parametrize(
    ("cards", "spec", "message"),
    [
        (0, "cuda", "needs a CUDA card"),
        (0, "cuda:0", "needs a CUDA card"),
        (2, "cuda:0,2", "no cuda:2"),
        *((1, spec, "unknown device") for spec in ("", "gpu", "cuda:", "cuda:-1", "cuda:0,")),
    ],
)
def test_refusals(monkeypatch: pytest.MonkeyPatch, cards: int, spec: str, message: str) -> None:
    monkeypatch.setattr(devices, "_usable_cards", lambda: cards)
    with pytest.raises(InputError, match=message):
        devices.resolve_devices(spec)


def test_the_cpu_is_named_without_importing_torch() -> None:
    code = (
        "import sys; from evo_worker.devices import resolve_devices\n"
        "print(resolve_devices('cpu'), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['cpu'] False\n"
