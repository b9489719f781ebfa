"""Each preset's space."""

from evo_coordinator.search.paper_space import PAPER
from evo_coordinator.search.wide_space import WIDE
from evo_shared.architecture import Architecture
from evo_shared.errors import InputError

SPACES = {"paper": PAPER, "fast": WIDE}


def from_gray(genome: str) -> Architecture:
    """The network of a Gray string, whose length tells its space."""
    for space in SPACES.values():
        if len(genome) == space.bits and set(genome) <= {"0", "1"}:
            return space.from_gray(genome)
    lengths = " or ".join(str(space.bits) for space in SPACES.values())
    raise InputError(f"a genome is {lengths} zeros and ones, not {genome[:80]!r}")
