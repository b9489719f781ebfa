"""A user's table as named columns of numbers or text."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evo_coordinator.data.names import tidy
from evo_coordinator.data.numerals import Mark, decimal_mark, marks_of
from evo_coordinator.data.tables import CsvTable, Row, is_header, read_table
from evo_coordinator.words import counted
from evo_lab.dendritic.columns import DataColumn, Indices, find, text_column, unnamed
from evo_lab.dendritic.model import NeuronModel
from evo_shared.errors import InputError
from evo_shared.image_files import some

MAX_CELLS = 50_000_000
MAX_COLUMNS = 10_000
_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Sheet:
    path: Path
    columns: list[DataColumn]
    lines: Indices
    has_header: bool
    notes: list[str]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def column(self, wanted: str) -> DataColumn:
        return self.columns[find(self.names, wanted)]


def read_sheet(
    path: Path, headings: Collection[str] = (), header: bool | None = None, mark: Mark | None = None
) -> Sheet:
    """`header` and `mark` are told from the cells and the expected `headings`, unless given."""
    table = read_table(path, one_column=True)
    if table.width > MAX_COLUMNS:
        raise InputError(f"{path} has {table.width:,} columns; the limit is {MAX_COLUMNS:,}")
    first, *sample = islice(table.rows(), _SAMPLE_ROWS)
    if header is None:
        header = is_header(first.cells, [row.cells for row in sample], headings)
    names = _names(table, first) if header else unnamed(table.width)
    cells, lines = _cells(table, table.rows(first.cells if header else None))
    mark = mark or _decimal_mark(table, cells, lines)
    columns = [text_column(name, cells[c].tolist(), mark, lines) for c, name in enumerate(names)]
    notes = [f"Line {line} of {path.name} was taken for a title." for line, _ in table.titles]
    return Sheet(path, columns, lines, header, notes + table.notes)


def _names(table: CsvTable, header: Row) -> list[str]:
    if not header.cells[-1]:  # R leaves out the first heading, which would shift all the others
        raise table.error(header.line, f"has fewer headings than the {table.width} columns")
    names = [tidy(a) or b for a, b in zip(header.cells, unnamed(table.width), strict=True)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise table.error(header.line, f"heads {count} columns {name!r}: rename them")
    return names


def _cells(table: CsvTable, rows: Iterator[Row]) -> tuple[NDArray[Any], Indices]:
    """Column by column. NumPy's strings take a quarter of the memory of Python's."""
    parts, lines = [], []
    while part := list(islice(rows, 1 + 100_000 // table.width)):
        parts.append(np.array([row.cells for row in part], np.dtypes.StringDType()))
        lines += [row.line for row in part]
        if len(lines) * table.width > MAX_CELLS:
            raise InputError(f"{table.path} is over the limit of {MAX_CELLS:,} cells")
    if not parts:
        raise InputError(f"{table.path} has no rows below its header")
    return np.concatenate(parts).T, np.array(lines, np.intp)


def _decimal_mark(table: CsvTable, cells: NDArray[Any], lines: Indices) -> Mark:
    def marked() -> Iterator[tuple[int, str]]:
        for column in cells:
            has_mark = (np.strings.find(column, ",") >= 0) | (np.strings.find(column, ".") >= 0)
            for row in np.flatnonzero(has_mark)[:_SAMPLE_ROWS].tolist():
                yield row, column[row]

    if mark := decimal_mark(cell for _, cell in marked()):
        return mark
    for row, cell in marked():
        if marks_of(cell) and ("," in cell or table.delimiter == ";"):
            problem = f"has {cell!r}, which reads two ways: give --decimal point or comma"
            raise table.error(lines[row], problem)
    return "point"


def columns_for(model: NeuronModel, sheet: Sheet) -> list[DataColumn]:
    """The model's columns: by heading or, in a table without a header, by position."""
    needed = model.encoding.columns
    if not sheet.has_header or set(needed) <= set(unnamed(len(model.columns))):
        layouts = {len(names): names for names in (model.features, model.columns)}
        if len(sheet.columns) not in layouts:
            raise InputError(
                f"{sheet.path} has {counted(len(sheet.columns), 'column')} and none of the "
                f"model's headings; by position it needs {len(model.features)}: "
                f"{some(model.features, 20)}"
            )
        names = layouts[len(sheet.columns)]
        return [replace(c, name=name) for c, name in zip(sheet.columns, names, strict=True)]
    headed = {c.name.casefold(): c for c in sheet.columns} | {c.name: c for c in sheet.columns}
    found = {name: headed.get(name) or headed.get(name.casefold()) for name in needed}
    if lacking := [name for name, column in found.items() if column is None]:
        raise InputError(f"{sheet.path} lacks {some(lacking, 20)}, which the model was trained on")
    return [replace(column, name=name) for name, column in found.items() if column]
