"""A sortable table, which the `table` macro of templates/pieces.html draws."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Column(NamedTuple):
    title: str
    show: Callable[[Any], str] | None = None  # words a number; a column without it holds text
    full_bar: float | None = None  # draws a bar behind each number, full at this one
    wide: bool = False  # long text, which may wrap


class Table(NamedTuple):
    name: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[object]]  # None is an empty cell, which sorts last
    shown: int = 10  # the other rows wait behind a button
