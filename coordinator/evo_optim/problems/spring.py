"""The lightest tension spring: wire diameter, coil diameter and turns, under four constraints."""

import numpy as np

from evo_optim.algorithms.base import Losses, Points
from evo_optim.problems.constraints import constrained

LOWER, UPPER = np.array([0.05, 0.25, 2.0]), np.array([2.0, 1.3, 15.0])
OPTIMUM = np.array([0.051689061, 0.356717738, 11.288966])  # the best known, of weight 0.012665


def weight(x: Points) -> Losses:
    return (2 + x[:, 2]) * x[:, 0] ** 2 * x[:, 1]


def excesses(x: Points) -> Points:
    """Deflection, shear stress, surge frequency and outer diameter."""
    wire, coil, turns = x.T
    shear = (4 * coil**2 - wire * coil) / (12566 * wire**3 * (coil - wire))
    return np.array(
        [
            1 - coil**3 * turns / (71785 * wire**4),
            shear + 1 / (5108 * wire**2) - 1,
            1 - 140.45 * wire / (coil**2 * turns),
            (wire + coil) / 1.5 - 1,  # the firefly paper lost the "- 1"
        ]
    ).T


def spring(x: Points) -> Losses:
    return constrained(weight(x), excesses(x))
