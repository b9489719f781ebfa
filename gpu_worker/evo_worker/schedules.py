"""The learning rate, as a share of its peak, when some share of the steps is done."""

import math
from collections.abc import Callable

from evo_shared.architecture import Schedule

WARM_UP = 0.2

SCHEDULES: dict[Schedule, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "one-cycle": lambda done: min(done / WARM_UP, (1 - done) / (1 - WARM_UP)),
}
