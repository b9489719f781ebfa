"""Numbers as spreadsheets write them: 1,234.5 or 1.234,5, perhaps with a currency or per cent."""

import math
import re
from collections.abc import Iterable
from typing import Literal, get_args

Mark = Literal["point", "comma"]
LARGEST = 1e100  # leaves room to square

_SWAP_MARKS = str.maketrans(",.", ".,")
_TRIMMINGS = re.compile(r"\s*[$€£¥%]\s*|(?<=\d)[\s'\u2019](?=\d{3}\b)")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?")


def number_in(cell: str, mark: Mark) -> float:
    """NaN if the cell holds no number with that decimal mark."""
    if mark == "comma":
        cell = cell.translate(_SWAP_MARKS)
    value = plain_number(cell)
    if math.isnan(value):
        bare = _TRIMMINGS.sub("", cell).replace("\u2212", "-")
        value = plain_number(bare.replace(",", "") if _GROUPED.fullmatch(bare) else bare)
        value /= 100 if "%" in cell else 1
    return value


def marks_of(cell: str) -> list[Mark]:
    """The decimal marks with which the cell is a number."""
    return [mark for mark in get_args(Mark) if not math.isnan(number_in(cell, mark))]


def decimal_mark(cells: Iterable[str]) -> Mark | None:
    """Cells such as 1.5 or 1,5 have one reading, and settle it for those such as 1,234."""
    votes = [marks[0] for marks in map(marks_of, cells) if len(marks) == 1]
    if not votes:
        return None
    return "comma" if votes.count("comma") > votes.count("point") else "point"


def plain_number(cell: str) -> float:
    try:
        value = float(cell)
    except ValueError:
        return math.nan
    return value if abs(value) <= LARGEST and "_" not in cell else math.nan
