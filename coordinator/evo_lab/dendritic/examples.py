"""What to learn from a table: its target, and the columns that may explain it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from evo_coordinator.data.names import natural_order
from evo_coordinator.words import counted
from evo_lab.dendritic.columns import DataColumn, Indices, numeral
from evo_lab.dendritic.ids import may_be_id, why_id
from evo_lab.dendritic.inputs import Notify, spelling_key
from evo_lab.dendritic.model import Label
from evo_lab.dendritic.neuron import Numbers
from evo_lab.dendritic.sheets import Sheet
from evo_shared.errors import InputError

Kind = Literal["classification", "regression"]
_MOST_NUMBERED_CLASSES = 20  # more whole numbers are taken for amounts


@dataclass(frozen=True)
class Examples:
    names: Sequence[str]  # all of the table's columns
    target: str
    columns: Sequence[DataColumn]  # those to learn from
    text: Collection[str]  # those among them that hold categories
    values: Numbers  # the target's, or each row's place in `classes`
    classes: tuple[Label, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Indices | slice) -> "Examples":
        return replace(self, columns=[c[rows] for c in self.columns], values=self.values[rows])

    def split(self, fraction: float, seed: int) -> tuple["Examples", "Examples"]:
        """Training and test rows. Each class is in proportion, and always among the training."""
        if not 0 <= fraction <= 0.9:
            raise InputError("--test-fraction must be from 0 to 0.9")
        order = np.random.default_rng(seed).permutation(len(self))
        strata = self.values[order] if self.classes else np.zeros(len(self))
        held = np.zeros(len(self), bool)
        for stratum in np.unique(strata):
            rows = order[strata == stratum]
            held[rows[: min(round(fraction * len(rows)), len(rows) - 1)]] = True
        return self[np.flatnonzero(~held)], self[np.flatnonzero(held)]


def without_ids(
    columns: Sequence[DataColumn], keep: Collection[str], notify: Notify
) -> list[DataColumn]:
    kept = []
    for column in columns:
        if column.name not in keep and (reason := why_id(column)):
            notify(f"Left out {column.name!r}: {reason}. The option `keep` would use it.")
            continue
        if column.name not in keep and may_be_id(column):
            notify(f"{column.name!r} is used, but may hold ids. If it does, leave it out.")
        kept.append(column)
    return kept


def examples_in(
    sheet: Sheet,
    target: str,
    kind: Kind | None,
    ignore: Collection[str],
    keep: Collection[str],
    notify: Notify,
) -> Examples:
    goal = sheet.column(target)
    left_out = {goal.name, *(sheet.column(name).name for name in ignore)}
    values, classes = _target(goal, kind)
    others = [column for column in sheet.columns if column.name not in left_out]
    columns = without_ids(others, [sheet.column(name).name for name in keep], notify)
    if not columns:
        raise InputError(f"{sheet.path} has no column to learn from, besides {goal.name!r}")
    text = [column.name for column in columns if column.is_text()]
    known = np.flatnonzero(~np.isnan(values))
    if lacking := len(values) - len(known):
        notify(f"Left out {counted(lacking, 'row')} with no {goal.name!r}.")
    return Examples(sheet.names, goal.name, columns, text, values, classes)[known]


def _target(column: DataColumn, kind: Kind | None) -> tuple[Numbers, tuple[Label, ...]]:
    labels: list[Label]
    if kind != "regression" and column.is_text():
        cells = column.text()
        names = sorted(set(filter(None, cells)), key=natural_order)
        spellings: dict[str, str] = {}
        for name in names:
            if (other := spellings.setdefault(spelling_key(name), name)) != name:
                raise column.error(cells.index(name), f"and others {other!r}: spell them alike")
        places = {name: float(place) for place, name in enumerate(names)}
        values, labels = np.array([places.get(cell, np.nan) for cell in cells]), list(names)
    else:
        numbers = column.require_numbers()
        distinct = np.unique(numbers[~np.isnan(numbers)])
        few = len(distinct) <= min(_MOST_NUMBERED_CLASSES, len(numbers) / 3)
        codes = len(distinct) <= 2 or (few and bool((distinct % 1 == 0).all()))
        if len(distinct) > 1 and (kind == "regression" or not (kind or codes)):
            return numbers, ()
        values = np.where(np.isnan(numbers), np.nan, np.searchsorted(distinct, numbers))
        labels = [int(n) if numeral(n).lstrip("-").isdecimal() else n for n in distinct.tolist()]
    if len(labels) < 2:
        raise InputError(f"{column.name!r} has fewer than two different values: nothing to learn")
    if len(labels) > max(_MOST_NUMBERED_CLASSES, len(values) / 2):
        raise InputError(
            f"{column.name!r} has {len(labels):,} classes in {len(values):,} rows: "
            "is it the right --target?"
        )
    return values, tuple(labels)
