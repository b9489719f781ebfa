"""Forecasts a series from its past, and scores that on an expanding window."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from evo_lab.dendritic.columns import DataColumn, Indices
from evo_lab.dendritic.examples import Examples, without_ids
from evo_lab.dendritic.fitting import fit_model
from evo_lab.dendritic.inputs import MAX_VALUES, Notify
from evo_lab.dendritic.neuron import Numbers
from evo_lab.dendritic.scores import Scores, beside_baselines, errors
from evo_lab.dendritic.settings import FitSettings, Window
from evo_lab.dendritic.sheets import Sheet
from evo_lab.dendritic.times import Timeline, timeline
from evo_shared.errors import InputError

PREVIOUS = "previous value"
_FEWEST_ROWS = 10  # to train on


class Forecasts(NamedTuple):
    """For each test row that has a value."""

    lines: Indices
    folds: Indices
    actual: Numbers
    by_model: dict[str, Numbers]
    next: dict[str, float]  # for `horizon` rows after the last value, trained on all rows

    def scores(self, mape_above: float, fold: int | None = None) -> dict[str, Scores]:
        """Pooled over the folds, unless one is named."""
        rows = np.full(len(self.folds), True) if fold is None else self.folds == fold
        return {
            name: _scores(self.actual[rows], found[rows], mape_above)
            for name, found in self.by_model.items()
        }


def _scores(actual: Numbers, found: Numbers, mape_above: float) -> Scores:
    large = abs(actual) > mape_above
    mape = float(abs(found[large] / actual[large] - 1).mean()) if large.any() else None
    return errors(actual, found) | {"mape": mape}


def forecast(
    sheet: Sheet,
    target: str,
    ignore: Collection[str],
    keep: Collection[str],
    window: Window,
    settings: FitSettings,
    notify: Notify,
) -> Forecasts:
    goal = sheet.column(target)
    goal.require_numbers()
    left_out = {goal.name, *(sheet.column(name).name for name in ignore)}
    size = _fold_rows(window, len(goal))
    others = [column for column in sheet.columns if column.name not in left_out]
    times = timeline(others, len(goal))
    if window.period is not None:
        times = times._replace(period=window.period)
    order = f"by {' and '.join(map(repr, times.columns))}" if times.columns else "as in the file"
    season = f"; a season is {times.period} steps" if times.period else ""
    notify(f"Rows are ordered {order}{season}.")
    others = [column for column in others if column.name not in times.columns]
    others = without_ids(others, [sheet.column(name).name for name in keep], notify)
    goal, *others = (column[times.order] for column in (goal, *others))
    past, last = _past(goal, others, times, window), _carried(goal.numbers)

    # A row's example is what was known at that row, and the change up to `horizon` rows later.
    ahead = window.horizon
    changes = np.append(goal.numbers[ahead:] - last[:-ahead], np.full(ahead, np.nan))
    text = [column.name for column in past if column.is_text()]
    examples = Examples([*(c.name for c in past), ""], "", past, text, changes)
    scorable = np.flatnonzero(~np.isnan(changes))

    def predict(origins: Indices) -> dict[str, Numbers]:
        """Trained only on changes that were complete at the first origin."""
        known = scorable[scorable + ahead <= origins[0]]
        if len(known) < _FEWEST_ROWS:
            raise InputError(f"{goal.name!r} has too few values at its start: try fewer --folds")
        train = examples[known]
        found = beside_baselines(fit_model(train, settings), train, examples[origins])
        floor = 0 if np.nanmin(last[: origins[0] + 1]) >= 0 else -np.inf
        found[PREVIOUS] = np.zeros(len(origins))
        return {name: np.maximum(last[origins] + change, floor) for name, change in found.items()}

    folds = (scorable + ahead) // size
    tested = (folds >= 1) & (folds <= window.folds)
    if not tested.any():
        raise InputError(f"{goal.name!r} has no values in the rows that the folds would test")
    parts = []
    for fold in np.unique(folds[tested]):
        notify(f"Fold {fold} of {window.folds}: rows {fold * size:,} to {(fold + 1) * size - 1:,}.")
        parts.append(predict(scorable[folds == fold]))
    rows = scorable[tested] + ahead
    following = predict(np.flatnonzero(~np.isnan(goal.numbers))[-1:])
    return Forecasts(
        sheet.lines[times.order][rows],
        folds[tested],
        goal.numbers[rows],
        {name: np.concatenate([part[name] for part in parts]) for name in following},
        {name: float(found[0]) for name, found in following.items()},
    )


def _fold_rows(window: Window, rows: int) -> int:
    fewest = _FEWEST_ROWS + 2 * window.horizon
    size = window.fold_rows or max(rows // (window.folds + 1), fewest)
    if size < fewest:
        raise InputError(f"--fold-rows must be at least {fewest:,} at this horizon")
    if (needed := size * (window.folds + 1)) > rows:
        raise InputError(
            f"{window.folds} folds of {size:,} rows and as many to begin with need {needed:,} "
            f"rows, and the table has {rows:,}: try fewer --folds"
        )
    return size


def _carried(values: Numbers) -> Numbers:
    """A missing value is the last one known."""
    return values[np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))]


def _past(
    goal: DataColumn, others: Sequence[DataColumn], times: Timeline, window: Window
) -> list[DataColumn]:
    """What is known at each row: the values there, their last changes, and the last season."""
    if len(goal) * (1 + len(others)) * window.lags > MAX_VALUES:
        raise InputError(f"rows times columns times --lags is over the limit of {MAX_VALUES:,}")
    known = [column for column in others if column.is_text()]
    for column in (goal, *(column for column in others if not column.is_text())):
        values = _carried(column.require_numbers())
        changes = np.diff(values, prepend=np.full(window.lags, np.nan))
        known.append(DataColumn(column.name, values))
        for lag in range(1, window.lags):
            recent = changes[window.lags - lag :][: len(values)]
            known.append(DataColumn(f"{column.name}, change {lag}", recent))
    if times.period:
        angle, values = 2 * np.pi * times.ticks / times.period, _carried(goal.numbers)
        known.append(DataColumn("season, sine", np.sin(angle)))
        known.append(DataColumn("season, cosine", np.cos(angle)))
        back = times.period * -(-window.horizon // times.period)

        def earlier(ticks: int) -> Numbers:
            rows = np.searchsorted(times.ticks, times.ticks - ticks, side="right") - 1
            return np.where(rows >= 0, values[np.minimum(rows, np.arange(len(rows)))], np.nan)

        then = earlier(back - window.horizon)
        known.append(DataColumn("season, change", then - earlier(back)))
        known.append(DataColumn("season, gap", then - values))
    return known
