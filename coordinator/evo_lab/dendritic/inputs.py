"""What a neuron sees of a table: numbers in [0, 1], by rules learned from the training rows."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from evo_coordinator.data.numerals import LARGEST
from evo_lab.dendritic.columns import DataColumn
from evo_lab.dendritic.neuron import Numbers
from evo_shared.errors import InputError
from evo_shared.image_files import some
from evo_shared.record import Record

MAX_CATEGORIES = 50  # a column's most frequent ones get an input each
MAX_VALUES = 100_000_000  # rows times inputs
Finite = Annotated[float, Meta(ge=-10 * LARGEST, le=10 * LARGEST)]
Notify = Callable[[str], None]


def quiet(_: str) -> None:
    """Notifies nobody."""


class Scaled(Record, frozen=True, tag="number", tag_field="kind"):
    column: str
    low: Finite
    high: Finite
    fill: Finite  # for a missing value

    def __post_init__(self) -> None:
        if self.low >= self.high:
            raise ValueError("low must be less than high")


class Missing(Record, frozen=True, tag="missing", tag_field="kind"):
    column: str


class Category(Record, frozen=True, tag="category", tag_field="kind"):
    column: str
    value: str


Input = Scaled | Missing | Category


class Encoding(Record, frozen=True):
    inputs: tuple[Input, ...]
    categories: dict[str, tuple[str, ...]]  # all that training saw, by column

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(one.column for one in self.inputs))

    def encode(
        self, columns: Iterable[DataColumn], notify: Notify = quiet, clip: bool = True
    ) -> Numbers:
        """A category that training did not see matches no input, and is told."""
        named = {column.name: column for column in columns}
        rows = len(next(iter(named.values())))
        if rows * len(self.inputs) > MAX_VALUES:
            raise InputError(
                f"{rows:,} rows of {len(self.inputs):,} inputs are over the limit of "
                f"{MAX_VALUES:,} values"
            )
        values: dict[str, Numbers] = {}
        codes = {
            name: {spelling_key(value): code for code, value in enumerate(known)}
            for name, known in self.categories.items()
        }
        for name in self.columns:
            column = named[name]
            values[name] = (
                _coded(column, codes[name], notify) if name in codes else column.require_numbers()
            )
        encoded = np.empty((rows, len(self.inputs)), order="F")
        for place, one in enumerate(self.inputs):
            cells = values[one.column]
            if isinstance(one, Scaled):
                cells = np.where(np.isnan(cells), one.fill, cells)
                cells = cells.clip(one.low, one.high) if clip else cells
                # Rounding leaves no subnormal numbers.
                encoded[:, place] = ((cells - one.low) / (one.high - one.low)).round(9)
            elif isinstance(one, Missing):
                encoded[:, place] = np.isnan(cells)
            else:
                encoded[:, place] = cells == codes[one.column][spelling_key(one.value)]
        return encoded

    def __post_init__(self) -> None:
        for one in self.inputs:
            known = self.categories.get(one.column, ())
            if not (one.value in known if isinstance(one, Category) else not known):
                raise ValueError(f"the inputs of {one.column!r} do not fit its categories")


def learn_encoding(columns: Sequence[DataColumn], text: Iterable[str]) -> Encoding:
    """`text` names the columns of categories. A column that never varies gives no input."""
    inputs: list[Input] = []
    categories: dict[str, tuple[str, ...]] = {}
    text = set(text)
    for column in columns:
        if column.name in text:
            known = categories[column.name] = _categories(column)
            named = known[:MAX_CATEGORIES] if len(known) > 2 else known[1:]  # of two, one will do
            inputs += [Category(column.name, value) for value in named]
            continue
        numbers = column.require_numbers()
        present = numbers[~np.isnan(numbers)]
        if len(present) and present.min() < present.max():
            inputs.append(Scaled(column.name, *_span(present), float(np.median(present))))
        if 0.05 * len(numbers) <= len(present) <= 0.95 * len(numbers):
            inputs.append(Missing(column.name))
    return Encoding(tuple(inputs), categories)


def _span(numbers: Numbers) -> tuple[float, float]:
    """From the least to the greatest, unless a few outliers would squeeze the rest together."""
    least, low, high, greatest = np.quantile(numbers, [0, 0.05, 0.95, 1]).tolist()
    reach = (high - low) / 2 or np.inf
    return max(least, low - reach), min(greatest, high + reach)


def spelling_key(category: str) -> str:
    """`Male.` is `male`, but single letters are codes in which case may matter."""
    if len(category) < 2:
        return category
    return unicodedata.normalize("NFKC", category).casefold().removesuffix(".")


def _categories(column: DataColumn) -> tuple[str, ...]:
    """The most frequent first, each in its most frequent spelling."""
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for cell, count in Counter(column.text()).most_common():
        counts[spellings.setdefault(spelling_key(cell), cell)] += count
    return tuple(cell for cell, _ in counts.most_common())


def _coded(column: DataColumn, codes: Mapping[str, int], notify: Notify) -> Numbers:
    cells = column.text()
    found = {cell: codes.get(spelling_key(cell), -1) for cell in dict.fromkeys(cells)}
    if unseen := [cell for cell, code in found.items() if cell and code < 0]:
        notify(
            f"{column.name!r} has {some(unseen)}, which training did not see: "
            "such a cell matches no category that the model's rules name."
        )
    return np.array([found[cell] for cell in cells], np.float64)
