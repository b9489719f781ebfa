"""Constraints without a penalty weight: any feasible point beats any other (Deb's rules)."""

import numpy as np

from evo_optim.algorithms.base import Losses, Points

INFEASIBLE = 1e200  # the losses of infeasible points begin here


def constrained(values: Losses, excesses: Points) -> Losses:
    """A row of excesses for each point; all at most 0 if it is feasible. Less excess is better."""
    violation = np.minimum(np.maximum(excesses, 0), 1e50).sum(1)
    return np.where(violation == 0, values, INFEASIBLE * (1 + 1e30 * violation))
