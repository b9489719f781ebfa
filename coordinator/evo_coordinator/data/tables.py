"""Delimited text as spreadsheets and people save it. Cells stay text."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_high
from typing import NamedTuple

import charset_normalizer
import clevercsv

from evo_shared.errors import InputError

MAX_TABLE_BYTES = 2 << 30
NO_VALUE = {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL"}
NO_VALUE |= {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"}
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_DELIMITERS = [",", ";", "\t", "|"]
_SAMPLE_LINES = 50


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Whether the first row is a header is for the caller to say, who knows what to expect."""

    path: Path
    encoding: str
    delimiter: str
    titles: tuple[Row, ...] = ()  # what stands above the table
    width: int = 0

    def rows(self) -> Iterator[Row]:
        """Each row that is not empty, as `width` cells without surrounding space."""
        for line, cells in islice(self._filled_rows(), len(self.titles), None):
            if len(cells) > self.width:
                raise self.error(line, f"has {len(cells)} cells, but the table has {self.width}")
            yield Row(line, cells + [""] * (self.width - len(cells)))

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


def read_table(path: Path, *, one_column: bool = False) -> Table:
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
    head = list(islice(Table(path, encoding, delimiter)._filled_rows(), _SAMPLE_LINES))
    if not head:
        raise InputError(f"{path} has only empty cells")
    # A title fills at most half of the columns that the rows below it fill.
    filled = [sum(map(bool, row.cells)) for row in head]
    start = next(i for i, count in enumerate(filled) if 2 * count > median_high(filled))
    width = max(len(head[start].cells), median_high(len(row.cells) for row in head[start:]))
    return Table(path, encoding, delimiter, tuple(head[:start]), width)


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
