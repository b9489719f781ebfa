"""A user's table as columns: which row is the header, and which mark is the decimal one."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evo_coordinator.data.names import tidy
from evo_coordinator.data.tables import NO_VALUE, Row, Table, read_table
from evo_coordinator.dendritic.columns import NO_NUMBER, Column, Indices, find, text_column, unnamed
from evo_coordinator.dendritic.model import Model
from evo_coordinator.dendritic.numerals import Mark, number_in
from evo_coordinator.words import counted
from evo_shared.errors import InputError
from evo_shared.image_files import some

MAX_CELLS = 50_000_000
MAX_COLUMNS = 10_000
_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Sheet:
    path: Path
    columns: list[Column]
    lines: Indices
    has_header: bool
    notes: list[str]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def column(self, wanted: str) -> Column:
        return self.columns[find(self.names, wanted)]


def read_sheet(
    path: Path, headings: Collection[str] = (), header: bool | None = None, mark: Mark | None = None
) -> Sheet:
    """`headings` are names that a header would hold, should the cells leave it in doubt."""
    table = read_table(path, one_column=True)
    if table.width > MAX_COLUMNS:
        raise InputError(f"{path} has {table.width:,} columns; the limit is {MAX_COLUMNS:,}")
    first, *sample = islice(table.rows(), _SAMPLE_ROWS)
    if header is None:
        header = _is_header(first.cells, [row.cells for row in sample], headings)
    names = _names(table, first) if header else unnamed(table.width)
    # Tables that were joined end to end repeat their header.
    cells, lines = _cells(table, (r for r in table.rows() if not header or r.cells != first.cells))
    mark = mark or _decimal_mark(table, cells, lines)
    columns = [text_column(name, cells[c].tolist(), mark, lines) for c, name in enumerate(names)]
    notes = [f"Line {line} of {path.name} was taken for a title." for line, _ in table.titles]
    if table.encoding == "cp1252":
        notes.append(f"{path.name} is not UTF-8, so it was read as Windows-1252.")
    return Sheet(path, columns, lines, header, notes)


def _is_number(cell: str) -> bool:
    return not (math.isnan(number_in(cell, "point")) and math.isnan(number_in(cell, "comma")))


def _is_word(cell: str) -> bool:
    return cell not in NO_VALUE and cell.casefold() not in NO_NUMBER and not _is_number(cell)


def _is_header(first: list[str], rest: list[list[str]], headings: Collection[str]) -> bool:
    below = list(zip(*(row for row in rest if row != first), strict=True)) or [()] * len(first)
    new = [cell for cell, column in zip(first, below, strict=True) if cell not in column]
    known = {heading.casefold() for heading in headings}
    if any(tidy(cell).casefold() in known for cell in filter(_is_word, new)):
        return True
    if len(first) > 2 and first[1:] == [str(n - (not first[0])) for n in range(1, len(first))]:
        return first[0] in ("", "0") and first not in rest  # as pandas numbers its columns
    over_numbers = [
        cell
        for cell, column in zip(first, below, strict=True)
        if sum(map(_is_number, column[:50])) > sum(map(_is_word, column[:50]))
    ]
    if over_numbers:
        return any(_is_word(cell) and cell in new for cell in over_numbers)
    return len(rest) >= 4 and len(new) == len(first)  # all text: no cell of it comes again


def _names(table: Table, header: Row) -> list[str]:
    if not header.cells[-1]:  # R leaves out the first heading, which would shift all the others
        raise table.error(header.line, f"has fewer headings than the {table.width} columns")
    names = [tidy(a) or b for a, b in zip(header.cells, unnamed(table.width), strict=True)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise table.error(header.line, f"heads {count} columns {name!r}: rename them")
    return names


def _cells(table: Table, rows: Iterator[Row]) -> tuple[NDArray[Any], Indices]:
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


def _decimal_mark(table: Table, cells: NDArray[Any], lines: Indices) -> Mark:
    """Cells such as 1.5 or 1,5 have one reading, and settle it for those such as 1,234."""
    votes: Counter[Mark] = Counter()
    doubt = None
    for column in cells:
        marked = (np.strings.find(column, ",") >= 0) | (np.strings.find(column, ".") >= 0)
        for row in np.flatnonzero(marked)[:_SAMPLE_ROWS].tolist():
            cell = column[row]
            point, comma = (not math.isnan(number_in(cell, mark)) for mark in ("point", "comma"))
            if point != comma:
                votes["point" if point else "comma"] += 1
            elif point and ("," in cell or table.delimiter == ";"):
                doubt = doubt or table.error(
                    lines[row], f"has {cell!r}, which reads two ways: give --decimal point or comma"
                )
    if doubt and not votes:
        raise doubt
    return "comma" if votes["comma"] > votes["point"] else "point"


def columns_for(model: Model, sheet: Sheet) -> list[Column]:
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
