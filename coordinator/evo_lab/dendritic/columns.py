"""A table's columns, each of numbers or of text, whether they came from a file or from an array."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evo_coordinator.data.names import tidy
from evo_coordinator.data.numerals import LARGEST, Mark, number_in
from evo_coordinator.data.tables import NO_NUMBER, NO_VALUE
from evo_lab.dendritic.neuron import Numbers
from evo_shared.checking import unknown
from evo_shared.errors import InputError

Indices = NDArray[np.intp]
_MOST_CODES = 10  # as in 0, 1, 2, 3+


@dataclass(frozen=True)
class DataColumn:
    name: str
    numbers: Numbers  # NaN where a cell holds none
    codes: Indices | None = None  # each cell's place in `spellings`; None if all are numbers
    spellings: Sequence[str] = ()  # "" stands for a missing value
    lines: Indices | None = None  # in the file, if there is one

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Indices | slice) -> "DataColumn":
        return replace(
            self,
            numbers=self.numbers[rows],
            codes=None if self.codes is None else self.codes[rows],
            lines=None if self.lines is None else self.lines[rows],
        )

    def text(self) -> list[str]:
        if self.codes is None:
            return [numeral(number) for number in self.numbers.tolist()]
        return [self.spellings[code] for code in self.codes.tolist()]

    def is_text(self) -> bool:
        """Many numbers with a stray word are still numbers, and `require_numbers` names it."""
        strays = self._strays()
        if self.codes is None or not len(strays):
            return False
        numbers = self.numbers[~np.isnan(self.numbers)]
        few_words = len(np.unique(self.codes[strays])) <= 3 or len(numbers) >= 9 * len(strays)
        slip = len(strays) == 1 and len(numbers) > _MOST_CODES
        return not (slip or (few_words and len(np.unique(numbers)) > _MOST_CODES))

    def require_numbers(self) -> Numbers:
        if len(strays := self._strays()):
            raise self.error(strays[0], "where a number should be; correct or empty the cell")
        return self.numbers

    def error(self, row: int, problem: str) -> InputError:
        place = f"row {row}" if self.lines is None else f"line {self.lines[row]}"
        cell = self[row : row + 1].text()[0]
        return InputError(f"{place} has {cell[:60]!r} in {self.name!r}, {problem}")

    def _strays(self) -> Indices:
        if self.codes is None:
            return np.zeros(0, np.intp)
        filled = np.array([cell.casefold() not in NO_NUMBER for cell in self.spellings], bool)
        return np.flatnonzero(np.isnan(self.numbers) & filled[self.codes])


def numeral(number: float) -> str:
    return "" if number != number else f"{number:.15g}"


def text_column(
    name: str, cells: Sequence[str], mark: Mark = "point", lines: Indices | None = None
) -> DataColumn:
    places: dict[str, int] = {}
    codes = np.array([places.setdefault(cell, len(places)) for cell in cells], np.intp)
    spellings = ["" if cell in NO_VALUE else tidy(cell) for cell in places]
    numbers = np.array([number_in(cell, mark) for cell in spellings])
    if len(places) > 1000 and np.isnan(numbers).sum() == spellings.count(""):
        return DataColumn(name, numbers[codes], lines=lines)  # its text would only take memory
    return DataColumn(name, numbers[codes], codes, spellings, lines)


def array_column(name: str, values: NDArray[Any]) -> DataColumn:
    if values.dtype.kind in "biuf":
        column = DataColumn(name, values.astype(np.float64))
        if len(huge := np.flatnonzero(abs(column.numbers) > LARGEST)):
            raise column.error(huge[0], f"which is over the limit of {LARGEST:g}")
        return column
    missing = ("<NA>", "NaT")  # as pandas prints them
    cells = ["" if value is None else str(value) for value in values.astype(object)]
    return text_column(name, ["" if cell in missing else cell for cell in cells])


def find(names: Sequence[str], wanted: str) -> int:
    """A column's place, from its heading, its number from 1, or `last`."""
    wanted, folded = tidy(wanted), [name.casefold() for name in names]
    if wanted in names:
        return names.index(wanted)
    if folded.count(wanted.casefold()) == 1:
        return folded.index(wanted.casefold())
    if wanted == "last":
        return len(names) - 1
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    if list(names) == unnamed(len(names)):
        raise InputError(
            f"no column {wanted!r}: with no header, give a number from 1 to {len(names)}"
        )
    raise unknown("column", wanted, names)


def unnamed(count: int) -> list[str]:
    return [f"column {number}" for number in range(1, count + 1)]
