"""The final stage's table and box plot."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup
from msgspec.structs import astuple

from evo_coordinator.report.charts import Axis, box_chart
from evo_coordinator.report.tables import Column, Table
from evo_coordinator.store.records import Finalist, Trial
from evo_coordinator.words import number, percent

MOST_BOXES = 20


def finalists_table(finalists: Sequence[Finalist]) -> Table:
    figures = ("Validation mean", "Test mean", "Test sd", "Test median", "Test min", "Test max")
    columns = [
        Column("Rank", str),
        *(Column(title, percent) for title in figures),
        Column("Seeds", number),
        Column("Failed", number),
        Column("Network", wide=True),
    ]
    rows = [
        (
            *(rank, f.validation.mean, *(astuple(f.test) if f.test else [None] * 5)),
            *(len(f.jobs), f.failed, f.architecture.describe()),
        )
        for rank, f in enumerate(finalists, 1)
    ]
    return Table("finalists", columns, rows, shown=MOST_BOXES)


def finalists_chart(
    finalists: Sequence[Finalist], trials: Mapping[str, Trial], test_error: Axis
) -> Markup:
    groups: dict[str, Sequence[float]] = {}
    for rank, finalist in enumerate(finalists[:MOST_BOXES], 1):
        errors = [trials[job].outcome.test_error for job in finalist.jobs]
        if finalist.test:
            groups[str(rank)] = [error for error in errors if error is not None]
    return box_chart(groups, test_error, "Finalist")
