"""The presets, by name."""

from evo_coordinator.presets.base import Preset
from evo_coordinator.presets.fast import Fast
from evo_coordinator.presets.paper import Paper
from evo_shared.errors import InputError
from evo_shared.protocol.job import ModelDescription

PRESETS: dict[str, Preset] = {"paper": Paper(), "fast": Fast()}


def from_gray(genome: str) -> ModelDescription:
    """The network of a Gray string, whose length tells its space."""
    for preset in PRESETS.values():
        if len(genome) == preset.space.bits and set(genome) <= {"0", "1"}:
            return preset.space.from_gray(genome)
    lengths = " or ".join(str(preset.space.bits) for preset in PRESETS.values())
    raise InputError(f"a genome is {lengths} zeros and ones, not {genome[:80]!r}")
