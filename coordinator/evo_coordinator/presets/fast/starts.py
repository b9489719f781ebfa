"""The networks that the fast preset starts from. They depend on the data's shape and size alone."""

import numpy as np
from numpy.typing import NDArray

from evo_coordinator.presets.fast.space import MAX_STAGES, WIDE
from evo_coordinator.presets.space import Values, for_layers
from evo_coordinator.store.records import Settings
from evo_shared.protocol.dataset import DatasetInfo

_COMMON: Values = {
    "norm": True,
    "residual": False,
    "global_pool": False,
    "head": "none",
    "head.units": 128,
    "head.dropout": 0.25,
    "batch_size": 50,
    "optimizer": "adamw",
    "learning_rate": 0.01,
    "schedule": "one-cycle",
    "weight_decay": 0.1,
    "label_smoothing": 0.1,
    "shift": 0.08,
    "rotate": 0.0,
    "zoom": 0.0,
    "flip": "none",
}
# Only training can tell which changes leave a label true, so each start makes another guess.
_GUESSES: tuple[Values, ...] = (
    {"rotate": 10.0, "zoom": 0.1},
    {"shift": 0.04, "flip": "horizontal", "residual": True},
    {"rotate": 5.0, "zoom": 0.05, "global_pool": True},
    {"rotate": 30.0, "zoom": 0.1, "flip": "both"},
)
_LAST_SIDE = 5  # stages are added until the map is no longer than this


def starting_values(data: DatasetInfo) -> list[Values]:
    """At their full size. Like any candidate, they are shrunk to what the budget allows."""
    side, images = (data.shape.height * data.shape.width) ** 0.5, data.size("train")
    first_pool = 4 if side > 96 else 2 if side > 12 else 1
    stages, side = 1, side // first_pool
    while stages < MAX_STAGES and (side > _LAST_SIDE or stages < 2):
        stages, side = stages + 1, side // 2
    widths = (32, 64, 128, 128) if images < 2000 else (64, 128, 256, 256)
    body: Values = {"stages": stages}
    for number, filters in enumerate(widths, 1):
        genes = {"filters": filters, "convs": 2, "kernel": 3, "pool": 2}
        body |= {f"stage{number}.{name}": value for name, value in genes.items()}
    body["stage1.pool"] = first_pool
    if images < 1000:  # an epoch needs some steps
        body["batch_size"] = 25
    return [_COMMON | body | guess for guess in _GUESSES]


def starting_points(settings: Settings) -> NDArray[np.float64] | None:
    if not settings.starts:
        return None
    space, starts = WIDE.narrowed(settings.genes), starting_values(settings.recipe.data)
    return np.array([space.nearest(start, WIDE) for start in starts])


def thinnest(start: Values) -> Values:
    """Any smaller, it would save little time and lose most of its accuracy."""
    genes = for_layers("stage", MAX_STAGES, {"filters": (16,), "convs": (1,)})
    return start | {name: value for name, (value,) in genes.items()}
