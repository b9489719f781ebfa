import csv
import json
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from evo_lab.dendritic.columns import text_column
from evo_lab.dendritic.forecasting import Forecasts
from evo_lab.dendritic.times import timeline
from tests.lab.dendritic.helpers import QUICKLY, refusal, succeeds, write

HEADER = ["time", "sun", "power"]


def hours(count=240):
    rng = np.random.default_rng(0)
    sun = np.maximum(np.sin(np.arange(count) * np.pi / 12), 0) * rng.uniform(0.9, 1, count)
    times = [datetime(2024, 1, 5) + timedelta(hours=n) for n in range(count)]
    return [[time, round(one, 4), round(20 * one, 3)] for time, one in zip(times, sun, strict=True)]


def forecast(rows, *options):
    write(Path("a.csv"), [HEADER, *rows])
    return succeeds(
        "forecast", "a.csv", "--target", "power", "--folds", 2, *QUICKLY, *options
    ).stdout


def by_row(rows, *options):
    found = list(csv.reader(forecast(rows, "--csv", *options).splitlines()))
    return np.array(found[1:], float)


def test_scores_worked_by_hand():
    actual, found = np.array([0, 2, 4, 10.0]), np.array([1, 3, 4, 5.0])
    forecasts = Forecasts(np.arange(4), np.array([1, 1, 2, 2]), actual, {"m": found}, {})
    wanted = {"rmse": (27 / 4) ** 0.5, "mae": 7 / 4, "mape": (0.5 + 0 + 0.5) / 3}
    assert forecasts.scores(0)["m"] == pytest.approx(wanted)
    assert forecasts.scores(3)["m"]["mape"] == 0.25
    assert forecasts.scores(3, fold=1)["m"] == {"rmse": 1, "mae": 1, "mape": None}


def test_it_beats_the_previous_value():
    rows = hours()
    found = json.loads(forecast(rows, "--json", "--fold-rows", 70))
    previous = np.sqrt(np.mean(np.diff([row[2] for row in rows[69:210]]) ** 2))
    assert found["test_rows"] == 140
    assert found["pooled"]["previous value"]["rmse"] == pytest.approx(previous)
    assert found["pooled"]["dendritic neuron"]["rmse"] < previous / 2
    assert found["next"]["previous value"] == rows[-1][2]


@pytest.mark.parametrize(("horizon", "start"), [(1, 100), (5, 158)])
def test_no_value_comes_from_the_future(horizon, start):
    """Nor does a forecast know that its own row is zero."""
    rows = hours()
    rows[start - 1][1] = ""
    changed = rows[:start] + [[time, -50, 0 if time.hour else -900] for time, *_ in rows[start:]]
    before, after = (by_row(one, "--horizon", horizon)[:, 3:] for one in (rows, changed))
    unaware = start - 80 + horizon
    np.testing.assert_array_equal(before[:unaware], after[:unaware])
    assert (before[unaware:] != after[unaware:]).any(axis=0).all()


def test_a_file_that_runs_backwards_with_other_dates():
    rows = hours()
    rows[100][2] = ""
    other = [[f"{time:%d/%m/%Y %H:%M}", *rest] for time, *rest in reversed(rows)]
    found = by_row(rows)
    assert len(found) == 159
    np.testing.assert_array_equal(by_row(other)[:, 1:], found[:, 1:])


@pytest.mark.parametrize(
    ("columns", "order", "period"),
    [
        (
            {"d": [f"01/{month:02}/{year}" for year in (2020, 2021) for month in range(1, 13)]},
            1,
            12,
        ),
        ({"d": ["2020-03", "2020-02", "2020-01"]}, -1, 12),
        ({"d": ["Jan 3, 2020", "Jan 2, 2020", "Jan 1, 2020"]}, -1, 7),
        ({"d": ["1.2.2020"] * 3, "t": ["11:30 AM", "12:00 PM", "12:30 PM"]}, 1, 48),
        ({"Year": ["2003", "2002", "2001"]}, -1, 0),
        ({"weather": ["sun", "may", "sun"]}, 1, 0),
    ],
)
def test_times(columns, order, period):
    rows = len(next(iter(columns.values())))
    found = timeline([text_column(name, cells) for name, cells in columns.items()], rows)
    assert (found.order.tolist(), found.period) == (list(range(rows))[::order], period)


@pytest.mark.parametrize(
    ("row", "options", "words"),
    [
        (["2024-01-05 00:00:00", 0, 0], [], "as an earlier line has"),
        (["soon", 0, 0], [], "line 242 has 'soon' in 'time', where a time should be"),
        (["2025-01-01", 0, "off"], [], "line 242 has 'off' in 'power'"),
        (["2025-01-01", 0, 0], ["--fold-rows", 800], "need 8,000 rows"),
        (["2025-01-01", 0, 0], ["--horizon", 0], "horizon: expected int >= 1"),
    ],
)
def test_mistakes(row, options, words):
    write(Path("a.csv"), [HEADER, *hours(), row])
    assert words in refusal("forecast", "a.csv", "--target", "power", *options)
