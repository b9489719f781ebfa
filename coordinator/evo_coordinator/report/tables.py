"""A table, as CSV and LaTeX. The `table` macro of templates/pieces.html draws it sortable."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TextIO

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "]": "{]}", "*": "{*}", "±": r"$\pm$"}
)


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
    title: str = ""
    note: str = ""

    @property
    def header(self) -> list[str]:
        return [column.title for column in self.columns]

    def worded(self) -> list[list[str]]:
        shows = [column.show or str for column in self.columns]
        return [
            ["-" if cell is None else show(cell) for show, cell in zip(shows, row, strict=True)]
            for row in self.rows
        ]


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Numbers keep all their digits."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)


def latex(table: Table) -> str:
    """It needs the packages booktabs and longtable."""
    header, *rows = (" & ".join(map(_tex, row)) + r" \\" for row in [table.header, *table.worded()])
    alignment = "".join("r" if column.show else "l" for column in table.columns)
    caption = _tex(f"{table.title}. {table.note}")
    return "\n".join(
        [
            r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}",  # for ten columns on a page
            *(rf"\begin{{longtable}}{{{alignment}}}", rf"\caption{{{caption}}} \\"),
            *(r"\toprule", header, r"\midrule", r"\endhead", *rows, r"\bottomrule"),
            "\\end{longtable}\n\\endgroup\n",
        ]
    )


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def _tex(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", " ", text).strip().translate(_LATEX)
