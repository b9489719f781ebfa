"""Columns that name rows, and do not describe them. A model would learn them by heart."""

import numpy as np

from evo_coordinator.data.names import words
from evo_lab.dendritic.columns import DataColumn

_ALWAYS = {"id", "uuid", "guid", "identifier", "idx", "rowid", "rownames"}
_IF_DISTINCT = {"index", "unnamed", "code", "key", "no", "nr", "serial", "row"}
_FEWEST_ROWS = 20  # in fewer, values differ by chance


def why_id(column: DataColumn) -> str | None:
    name = words(column.name)
    if name and name[-1] in _ALWAYS:
        return "its heading says that it holds ids"
    if column.is_text():
        cells = list(filter(None, column.text()))
        distinct = len(set(cells))
        if len(cells) >= _FEWEST_ROWS and 2 * distinct > len(cells):
            return f"{distinct:,} different texts in {len(cells):,} cells are ids, dates or prose"
    elif distinct_whole_numbers(column):
        steps = np.diff(np.sort(column.numbers))
        if (steps == 1).mean() > 0.9:
            return "it counts the rows"
        hinted = _IF_DISTINCT.intersection(name) or name[-1:] == ["number"]
        if hinted or (column.name == "column 1" and np.median(column.numbers) >= 100_000):
            return "its whole numbers, nearly all different, look like ids"
    return None


def may_be_id(column: DataColumn) -> bool:
    """Prices and counts look the same, so such a column is used, with a note."""
    if column.is_text() or not distinct_whole_numbers(column):
        return False
    steps = np.diff(column.numbers)
    same_length = len(f"{column.numbers.min():.0f}") == len(f"{column.numbers.max():.0f}")
    return bool(same_length or (steps > 0).all() or (steps < 0).all())


def distinct_whole_numbers(column: DataColumn) -> bool:
    numbers = column.numbers
    return (
        len(numbers) >= _FEWEST_ROWS
        and bool((numbers % 1 == 0).all() and numbers.min() >= 0)
        and len(np.unique(numbers)) >= 0.9 * len(numbers)
    )
