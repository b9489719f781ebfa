"""A user's own function and bounds, checked."""

import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np

from evo_optim.algorithms.base import Losses, Points
from evo_shared.errors import InputError

MAX_BOUND = 1e100
MAX_COORDINATES = 20_000_000  # of a population


def box(bounds: Any) -> tuple[Points, Points]:
    """The lower and upper corner, from pairs or from SciPy's `Bounds`."""
    wanted = "bounds are a (low, high) pair for each coordinate, such as [(-5, 5)] * 10"
    try:
        pairs = np.array([bounds.lb, bounds.ub]).T if hasattr(bounds, "lb") else bounds
        corners = np.array(pairs, np.float64)
    except (TypeError, ValueError):
        raise InputError(wanted) from None
    if corners.shape[1:] != (2,) or not len(corners):
        raise InputError(wanted)
    for number, (low, high) in enumerate(corners.tolist()):
        which = f"the bounds ({low:g}, {high:g})" + f" of coordinate {number}" * (len(corners) > 1)
        if not (abs(low) <= MAX_BOUND and abs(high) <= MAX_BOUND):
            raise InputError(f"{which} have to be finite, and within ±{MAX_BOUND:g}")
        if low > high:
            raise InputError(f"{which} are crossed; the lower one comes first")
    return corners[:, 0].copy(), corners[:, 1].copy()


def require_room(population: int, dimensions: int) -> None:
    if population * dimensions > MAX_COORDINATES:
        raise InputError(f"population times dimensions is at most {MAX_COORDINATES:,}")


def rows_of(
    function: Callable[[Points], Any], points: Points, vectorized: bool, name: str
) -> Points:
    """A row of numbers for each point. The function gets a copy, which it may keep or change."""
    if vectorized and 1 < len(points) == points.shape[1]:
        # In a square batch, a sum along the wrong axis would have the right shape.
        return np.vstack([rows_of(function, part, True, name) for part in np.split(points, [1])])
    returned = function(points.copy()) if vectorized else [function(x) for x in points.copy()]
    try:
        values = np.asarray(returned)
    except ValueError:
        raise InputError(f"{name} returned values of unequal shapes") from None
    if values.dtype.kind not in "fiub":
        raise InputError(f"{name} returned {reprlib.repr(returned)}, not real numbers")
    if values.shape[:1] != (len(points),):
        raise InputError(
            f"{name} returned shape {values.shape} for points of shape {points.shape}; "
            "a vectorized function takes one point per row, and gives a value for each row"
        )
    return values.astype(np.float64).reshape(len(points), -1)


def values_of(
    function: Callable[[Points], Any], points: Points, vectorized: bool, name: str
) -> Losses:
    rows = rows_of(function, points, vectorized, name)
    if rows.shape[1] != 1:
        raise InputError(f"{name} returned {rows.shape[1]} numbers for a point, not one")
    return rows[:, 0]
