"""When a series' rows were taken. In a file that runs backwards, the row before is the future."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from dateutil import parser

from evo_coordinator.data.names import words
from evo_lab.dendritic.columns import DataColumn, Indices
from evo_lab.dendritic.neuron import Numbers

_DATE = re.compile(r"\d{4}-\d\d|\d+[-/.]\d+[-/.]\d+|\d+/\d{4}|[A-Za-z]{3}.*\d\d$|\d+.[A-Za-z]{3}")
_CLOCK = re.compile(r"\d{1,2}:\d\d(:\d\d)?( ?[AaPp][Mm])?")
_TIME_WORDS = {"time", "date", "year", "month", "week", "day", "timestamp", "epoch", "t"}
_DAY = 86400
_NEW_YEAR = datetime(2000, 1, 1)  # fills in what a date leaves out
_IN_FILE_ORDER = "sort the rows by time, and --ignore that column"


class Timeline(NamedTuple):
    columns: list[str]  # those that gave the times
    order: Indices  # the rows, earliest first
    ticks: Indices  # their places on a regular grid, which gaps leave empty
    period: int  # ticks in the day, week or year that is likely to repeat; 0 if there is none


def timeline(columns: Sequence[DataColumn], rows: int) -> Timeline:
    """Without a column of times, the rows are in the file's order."""
    first = {c.name: next(filter(None, c.text())) for c in columns if c.is_text()}
    dates = [c for c in columns if _DATE.match(first.get(c.name, "")) and _is_time(first[c.name])]
    if dates:
        clocks = [column for column in columns if _CLOCK.fullmatch(first.get(column.name, ""))]
        used = dates[:1] + (clocks[:1] if ":" not in first[dates[0].name] else [])
        return _dated(used)
    forward = np.arange(rows)
    for column in columns:
        if _TIME_WORDS.intersection(words(column.name)):
            for order in (forward, forward[::-1]):
                if (np.diff(column.numbers[order]) > 0).all():
                    return Timeline([column.name], order, forward, 0)
    return Timeline([], forward, forward, 0)


def _is_time(cell: str) -> bool:
    return not np.isnan(_seconds([cell], False)[0])


def _seconds(cells: Sequence[str], day_first: bool | None) -> Numbers:
    """None reads ISO 8601. A cell that is no time gives NaN."""
    seconds = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        try:
            if day_first is None:
                time = datetime.fromisoformat(cell)
            else:
                time = parser.parse(cell, default=_NEW_YEAR, dayfirst=day_first, ignoretz=True)
        except (ValueError, OverflowError):
            break
        seconds[row] = time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return seconds


def _dated(columns: list[DataColumn]) -> Timeline:
    cells = [" ".join(parts) for parts in zip(*(column.text() for column in columns), strict=True)]
    seconds = _seconds(cells, None)
    if np.isnan(seconds).any():
        readings = [_seconds(cells, day_first) for day_first in (False, True)]
        if len(unread := np.flatnonzero(np.isnan(readings[0]))):
            raise columns[0].error(unread[0], "where a time should be")
        # 01/02/2024 reads two ways, and the right one has the more even steps.
        seconds = min(readings, key=lambda reading: float(np.diff(reading).std()))
        signs = np.sign(np.diff(seconds))
        if len(turns := np.flatnonzero(signs * signs[:1] < 0)):
            problem = f"out of order: write times as 2024-01-31 18:00, or {_IN_FILE_ORDER}"
            raise columns[0].error(turns[0] + 1, problem)
    order = seconds.argsort(kind="stable")
    steps = np.diff(seconds[order])
    if not steps.all():
        problem = f"as an earlier line has: give one series, or {_IN_FILE_ORDER}"
        raise columns[0].error(order[steps.argmin() + 1], problem)
    step = float(np.median(steps))
    cycle = _DAY if step <= _DAY / 2 else 7 * _DAY if step < 2 * _DAY else 365.25 * _DAY
    ticks = np.concatenate([[0], np.rint(steps / step).cumsum()]).astype(np.intp)
    period = round(cycle / step)
    return Timeline([column.name for column in columns], order, ticks, period * (period > 1))
