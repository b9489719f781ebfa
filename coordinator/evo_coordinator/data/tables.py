"""Delimited text as spreadsheets and people save it. Cells stay text."""

import csv
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_high
from typing import NamedTuple

import charset_normalizer
import clevercsv
import numpy as np

from evo_coordinator.data.names import tidy
from evo_coordinator.data.numerals import marks_of, plain_number
from evo_shared.errors import InputError

MAX_TABLE_BYTES = 2 << 30
NO_VALUE = {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL"}
NO_VALUE |= {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"}
# As text, these can be categories.
NO_NUMBER = {"", "-", "--", "\u2013", "\u2014", ".", "none", "null", "na", "nan", "missing"}
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_DELIMITERS = [",", ";", "\t", "|"]
_SAMPLE_LINES = 50
_MANY_NUMBERS = 6  # so many in order are no accident


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class CsvTable:
    path: Path
    encoding: str
    delimiter: str
    titles: tuple[Row, ...] = ()  # what stands above the table
    width: int = 0

    @property
    def notes(self) -> list[str]:
        guessed = self.encoding == "cp1252"
        return [f"{self.path.name} is not UTF-8, so it was read as Windows-1252."] * guessed

    def rows(self, header: list[str] | None = None) -> Iterator[Row]:
        """Each row that is not empty, as `width` cells without surrounding space.

        `header` is left out wherever it stands: tables that were joined end to end repeat it.
        """
        for line, cells in islice(self._filled_rows(), len(self.titles), None):
            if len(cells) > self.width:
                raise self.error(line, f"has {len(cells)} cells, but the table has {self.width}")
            if (padded := cells + [""] * (self.width - len(cells))) != header:
                yield Row(line, padded)

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"line {line} of {self.path} {problem}")

    def _filled_rows(self) -> Iterator[Row]:
        with self.path.open(encoding=self.encoding, newline="") as file:
            reader = csv.reader(file, delimiter=self.delimiter, skipinitialspace=True)
            try:
                for raw in reader:
                    cells = list(map(str.strip, raw))
                    while cells and not cells[-1]:
                        cells.pop()
                    if cells:
                        yield Row(reader.line_num, cells)
            except csv.Error as error:
                raise self.error(reader.line_num, f"cannot be read: {error}") from error


def read_table(path: Path, *, one_column: bool = False) -> CsvTable:
    """`one_column` accepts a file that nothing divides."""
    encoding = _encoding(path)
    with path.open(encoding=encoding) as file:
        sample = "".join(islice((line for line in file if line.strip()), _SAMPLE_LINES))
    if "\0" in sample:
        raise InputError(f"{path} holds NUL bytes, so it is not text: save it as CSV in UTF-8")
    dialect = clevercsv.Detector().detect(sample, delimiters=_DELIMITERS)
    if not sample:
        raise InputError(f"{path} is empty")
    delimiter = dialect.delimiter if dialect else None
    if not delimiter and not one_column:
        raise InputError(f"{path} has no columns divided by commas, semicolons or tabs")
    delimiter = delimiter or "\t"
    head = list(islice(CsvTable(path, encoding, delimiter)._filled_rows(), _SAMPLE_LINES))
    if not head:
        raise InputError(f"{path} has only empty cells")
    # A title fills at most half of the columns that the rows below it fill.
    filled = [sum(map(bool, row.cells)) for row in head]
    start = next(i for i, count in enumerate(filled) if 2 * count > median_high(filled))
    width = max(len(head[start].cells), median_high(len(row.cells) for row in head[start:]))
    return CsvTable(path, encoding, delimiter, tuple(head[:start]), width)


def is_header(first: list[str], rest: list[list[str]], headings: Collection[str] = ()) -> bool:
    """`headings` are names that a header would hold, should the cells leave it in doubt."""
    rows = [row for row in rest if row != first]
    below = list(zip(*rows, strict=True)) or [()] * len(first)
    new = [cell for cell, column in zip(first, below, strict=True) if cell not in column]
    known = {heading.casefold() for heading in headings}
    if any(tidy(cell).casefold() in known for cell in filter(_is_word, new)):
        return True
    if _counts_up(first[2:-2]) and not any(_counts_up(row[2:-2]) for row in rows[:1]):
        return True  # numbered columns, with whatever stands at either end
    if len(first) > 2 and first[1:] == [str(n - (not first[0])) for n in range(1, len(first))]:
        return first[0] in ("", "0") and first not in rest  # as pandas numbers its columns
    numbers = np.array([plain_number(cell.replace(",", ".")) for cell in first])
    steps = np.diff(numbers[~np.isnan(numbers)])
    if len(steps) > _MANY_NUMBERS and not ((steps > 0).all() or (steps < 0).all()):
        return False  # as headings, they would be in order; a word among them is a slip
    numeric = False
    for cell, column in zip(first, below, strict=True):
        if sum(map(bool, map(marks_of, column[:50]))) > sum(map(_is_word, column[:50])):
            numeric = True
            if _is_word(cell) and cell in new:
                return True
    return not numeric and len(rest) >= 4 and len(new) == len(first)  # no cell comes again


def _is_word(cell: str) -> bool:
    return cell not in NO_VALUE and cell.casefold() not in NO_NUMBER and not marks_of(cell)


def _counts_up(cells: list[str]) -> bool:
    steps = np.diff(list(map(plain_number, cells)))
    return len(cells) >= _MANY_NUMBERS and bool((steps == 1).all())


def _encoding(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES >> 30} GiB for a table")
        match = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=1).best()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if match is None:
        raise InputError(f"{path} is not text: save it as CSV in UTF-8")
    return "utf_8_sig" if match.encoding in ("ascii", "utf_8") else match.encoding
