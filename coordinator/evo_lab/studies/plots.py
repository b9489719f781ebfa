"""Convergence and box plots of one problem's methods."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from markupsafe import Markup

from evo_coordinator.report.charts import EVERY_COLOUR, Axis, Series, box_chart, xy_chart
from evo_lab.studies.results import Curve, RunResult, Sample

_GRID = 100
_LONGEST_LABEL = 28
_WIDE = 1e4  # a ratio of values beyond which an axis shows their exponents


def median_curves(
    methods: Mapping[str, Sequence[RunResult]], curve: str, x: Axis, y: Axis
) -> Markup:
    """For each method that has this curve, the median over its runs."""
    medians = {
        method: _median([run.curves[curve] for run in runs])
        for method, runs in methods.items()
        if all(run.curves.get(curve) for run in runs)
    }
    heights, y = _placed({method: ys for method, (_, ys) in medians.items()}, y)
    colours = dict(zip(methods, cycle(EVERY_COLOUR), strict=False))
    series = []
    for method, ys in heights.items():
        if (shown := np.isfinite(ys)).any():
            across, up = medians[method][0][shown].tolist(), ys[shown].tolist()
            series.append(Series(across, up, "steps", colours[method], _label(method)))
    return xy_chart(series, x, y) if series else Markup()


def boxes(methods: Mapping[str, Sample], axis: Axis) -> Markup:
    """Infinite values are left out."""
    placed, axis = _placed(methods, axis)
    groups: dict[str, Sequence[float]] = {
        _label(method): values[np.isfinite(values)].tolist() for method, values in placed.items()
    }
    return box_chart(groups, axis, "") if any(groups.values()) else Markup()


def _median(curves: Sequence[Curve]) -> tuple[Sample, Sample]:
    steps = [np.array(curve, np.float64).T for curve in curves]
    grid = np.linspace(max(xs[0] for xs, _ in steps), max(xs[-1] for xs, _ in steps), _GRID)
    return grid, np.median([ys[xs.searchsorted(grid, "right") - 1] for xs, ys in steps], axis=0)


def _placed(groups: Mapping[str, Sample], axis: Axis) -> tuple[Mapping[str, Sample], Axis]:
    """Losses span hundreds of decades and reach zero, which a logarithmic axis cannot show."""
    values = np.concatenate([np.empty(0), *groups.values()])
    values = values[np.isfinite(values)]
    positive = values[values > 0]
    if not axis.log or not len(positive) or values.min() < 0:
        return groups, axis
    if values.min() > 0 and positive.max() / _WIDE < positive.min():
        return groups, axis
    zero = np.floor(np.log10(positive.min())) - 1  # a decade below the rest
    with np.errstate(divide="ignore"):
        exponents = {name: np.maximum(np.log10(group), zero) for name, group in groups.items()}
    has_zero = values.min() == 0
    return exponents, Axis(
        axis.title, lambda at: "0" if has_zero and at <= zero else f"1e{at:.0f}", whole=True
    )


def _label(method: str) -> str:
    half = _LONGEST_LABEL // 2
    short = method if len(method) <= _LONGEST_LABEL else f"{method[:half]}…{method[-half:]}"
    return f" {short}" if short.startswith("_") else short  # Matplotlib hides such labels
