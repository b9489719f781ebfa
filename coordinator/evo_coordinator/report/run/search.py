"""The search's charts and its table of trials."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from markupsafe import Markup

from evo_coordinator.report.charts import BLUE, GREY, ORANGE, Axis, Series, count_tick, xy_chart
from evo_coordinator.report.tables import Column, Table
from evo_coordinator.status import SizedTrial
from evo_coordinator.store.records import Trial
from evo_coordinator.words import number, percent, time_unit
from evo_shared.protocol.description import Shape


class Scored(NamedTuple):
    """A trial that trained to the end. These sort as the search ranks them."""

    error: float
    number: int
    parameters: int
    trial: Trial


def rank(trials: Sequence[Trial], shape: Shape) -> list[Scored]:
    scored = [
        Scored(t.outcome.error, t.number, t.architecture.cost(shape).parameters, t)
        for t in trials
        if t.outcome.error is not None
    ]
    return sorted(scored, key=lambda one: one[:2])


def time_chart(ranked: Sequence[Scored], error: Axis) -> Markup:
    unit, size = time_unit(max(one.trial.elapsed for one in ranked))
    points = [(one.trial.elapsed / size, one.error) for one in ranked]
    return xy_chart(_progress(points), Axis(f"Time since the start ({unit})"), error)


def generation_chart(ranked: Sequence[Scored], error: Axis) -> Markup:
    points = [(one.trial.generation or 0, one.error) for one in ranked]
    return xy_chart(_progress(points), Axis("Generation", "{:,.0f}".format, whole=True), error)


def _progress(points: Sequence[tuple[float, float]]) -> list[Series]:
    when, errors = zip(*sorted(points), strict=True)
    return [
        Series(when, errors, "dots", GREY, "Trial"),
        Series(when, list(accumulate(errors, min)), "steps", BLUE, "Best so far"),
    ]


def size_chart(ranked: Sequence[Scored], error: Axis) -> Markup:
    trials, best = _progress([(one.parameters, one.error) for one in ranked])
    star = Series([ranked[0].parameters], [ranked[0].error], "star", ORANGE, "Best trial")
    series = [trials, best._replace(label="Best up to this size"), star]
    return xy_chart(series, Axis("Parameters", count_tick, log=True), error)


def trials_table(trials: Sequence[Trial], ranked: Sequence[Scored], shape: Shape) -> Table:
    """The best first, then the pruned and the failures."""
    sized = [(one.trial, one.parameters) for one in ranked]
    failed = [trial for trial in trials if trial.outcome.error is None]
    sized += [(trial, trial.architecture.cost(shape).parameters) for trial in failed]
    seconds = "{:,.1f}".format
    columns = [
        Column("Trial", str),
        Column("Generation", str),
        Column("Error", percent),
        Column("Parameters", number),
        Column("Seconds", seconds),
        Column("Status"),
        Column("Worker"),
        Column("Network", wide=True),
    ]
    rows = [
        (
            *(t.number, t.generation, t.outcome.error, parameters, round(t.outcome.seconds, 2)),
            *(t.outcome.status, t.worker, t.architecture.describe()),
        )
        for t, parameters in sized
    ]
    return Table("trials", columns, rows)


def front_table(front: Sequence[SizedTrial]) -> Table:
    columns = [
        Column("Parameters", number),
        Column("FLOPs", number),
        Column("Error", percent),
        Column("Network", wide=True),
    ]
    rows = [(t.parameters, t.flops, t.error, t.architecture.describe()) for t in reversed(front)]
    return Table("front", columns, rows, shown=5)


def failures_table(trials: Sequence[Trial]) -> Table:
    columns = [Column("Stage"), Column("Number", str), Column("Status"), Column("Cause", wide=True)]
    rows = [
        (t.stage, t.number, t.outcome.status, t.outcome.detail) for t in trials if t.outcome.detail
    ]
    return Table("failures", columns, rows, shown=5)
