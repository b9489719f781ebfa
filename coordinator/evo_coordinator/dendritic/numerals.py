"""Numbers as spreadsheets write them: 1,234.5 or 1.234,5, perhaps with a currency or per cent."""

import math
import re
from typing import Literal

Mark = Literal["point", "comma"]
LARGEST = 1e100  # leaves room to square

_SWAP_MARKS = str.maketrans(",.", ".,")
_TRIMMINGS = re.compile(r"\s*[$€£¥%]\s*|(?<=\d)[\s'\u2019](?=\d{3}\b)")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?")


def number_in(cell: str, mark: Mark) -> float:
    """NaN if the cell holds no number with that decimal mark."""
    if mark == "comma":
        cell = cell.translate(_SWAP_MARKS)
    value = _plain(cell)
    if math.isnan(value):
        bare = _TRIMMINGS.sub("", cell).replace("\u2212", "-")
        value = _plain(bare.replace(",", "") if _GROUPED.fullmatch(bare) else bare)
        value /= 100 if "%" in cell else 1
    return value


def _plain(cell: str) -> float:
    try:
        value = float(cell)
    except ValueError:
        return math.nan
    return value if abs(value) <= LARGEST and "_" not in cell else math.nan
