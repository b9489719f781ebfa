"""Which devices a `--device` option names. This does not import torch unless there is a card."""

import re

import pynvml

from evo_shared.errors import InputError

CARD_SLOTS = 8
MOST_CARD_SLOTS = 24  # each needs a stream of its own, and torch has 32


def slots_on(device: str, asked: int | None) -> int:
    return (asked or 1) if device == "cpu" else min(asked or CARD_SLOTS, MOST_CARD_SLOTS)


def resolve_devices(spec: str) -> list[str]:
    """The devices of `auto`, `cpu`, `cuda` or `cuda:0,2`, such as `["cuda:0", "cuda:2"]`."""
    if spec == "cpu":
        return ["cpu"]
    if not re.fullmatch(r"auto|cuda(:[0-9]{1,4}(,[0-9]{1,4})*)?", spec):
        raise InputError(f"unknown device {spec!r}: use auto, cpu, cuda, cuda:0 or cuda:0,2")
    count = _usable_cards()
    if count == 0:
        if spec == "auto":
            return ["cpu"]
        raise InputError(f"device {spec} needs a CUDA card, and none is usable: try --device cpu")
    listed = spec.partition(":")[2]
    indices = dict.fromkeys(map(int, listed.split(",")) if listed else range(count))
    if max(indices) >= count:
        raise InputError(f"there is no cuda:{max(indices)}: the last card is cuda:{count - 1}")
    return [f"cuda:{index}" for index in indices]


def _usable_cards() -> int:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return 0
    pynvml.nvmlShutdown()
    # Only torch knows what its build, the driver's version and CUDA_VISIBLE_DEVICES leave.
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
