"""What the runs of a study leave."""

from collections.abc import Sequence

import numpy as np
from msgspec import field
from numpy.typing import NDArray

from evo_shared.record import Record

Curve = Sequence[tuple[float, float]]  # steps: from each x on, that y
MOST_STEPS = 100


class RunResult(Record, frozen=True):
    """One method's result on one problem with one seed."""

    figures: dict[str, float]
    curves: dict[str, Curve] = field(default_factory=dict)


Results = dict[str, dict[str, list[RunResult]]]  # by problem, then method, then the run's number
Sample = NDArray[np.float64]
Samples = dict[str, dict[str, Sample]]


def samples_of(results: Results, figure: str) -> Samples:
    """One figure of every run. Methods and problems that lack it are left out."""
    samples = {
        problem: {
            method: np.array([run.figures[figure] for run in runs], np.float64)
            for method, runs in methods.items()
            if runs and all(figure in run.figures for run in runs)
        }
        for problem, methods in results.items()
    }
    return {problem: methods for problem, methods in samples.items() if methods}


def thinned(curve: Curve, end: float) -> Curve:
    """At most MOST_STEPS of a curve's steps, held until `end`."""
    every = len(curve) // (MOST_STEPS - 1) + 1
    return [*curve[::every], (end, curve[-1][1])]
