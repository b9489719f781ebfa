"""A table with a row for each image: its label, and its path or its pixels."""

import math
import os
import re
import unicodedata
from collections import Counter
from itertools import islice
from operator import itemgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evo_coordinator.data.loaded import Rows
from evo_coordinator.data.names import natural_order, split_named, tidy, words
from evo_coordinator.data.numerals import decimal_mark, plain_number
from evo_coordinator.data.tables import NO_VALUE, CsvTable, Row, is_header, read_table
from evo_shared.errors import InputError
from evo_shared.image_files import is_image_name, some

_HEADINGS = {  # of several that a table has, the earliest here counts
    "label": ("label", "labels", "class", "classname", "category", "target", "y"),
    "group": tuple(
        name + ending for name in ("group", "patient", "subject", "video") for ending in ("", "id")
    ),
    "split": ("split", "set", "subset", "partition", "usage"),
    "path": ("path", "filepath", "imagepath", "file", "filename", "image", "img"),
}
_ROW_NUMBERS = ("", "id", "index", "unnamed0")
_FEWEST_PIXELS, _SAMPLE_PIXELS = 9, 2000

Columns = dict[str, int]  # by role


def read_image_table(
    path: Path, image_folder: Path | None, notes: list[str]
) -> tuple[NDArray[np.float32] | None, Rows]:
    """The pixels, if the table holds them; otherwise the rows name files."""
    table = read_table(path)
    notes += table.notes
    for line, cells in table.titles:
        if any(map(is_image_name, cells)):
            raise table.error(line, "has an image, but not the other columns")
    head = [row.cells for row in islice(table.rows(), 20)]
    if len(head) < 2:
        raise InputError(f"{path} needs a row for each image, but has only one row")
    with_images = [c for c in range(table.width) if any(is_image_name(row[c]) for row in head)]
    if with_images or table.width <= _FEWEST_PIXELS:
        pixels = None
        rows = _manifest(table, head[0], with_images, image_folder or path.parent, notes)
    else:
        pixels, rows = _pixel_rows(table, head, notes)
    numbers: dict[float, str] = {}
    for label in sorted(filter(_is_number, set(rows.labels))):
        if (other := numbers.setdefault(float(label.replace(",", ".")), label)) != label:
            raise InputError(f"{path} has both {other!r} and {label!r} as labels: spell them alike")
    return pixels, rows


def _key(heading: str) -> str:
    return "".join(words(heading))


def _named(header: list[str]) -> Columns:
    keys = list(map(_key, header))
    columns = {}
    for role, known in _HEADINGS.items():
        if key := next((key for key in known if key in keys), None):
            if keys.count(key) > 1:
                raise InputError(f"two columns are headed {key!r}: rename one")
            columns[role] = keys.index(key)
    return columns


def _describe(table: CsvTable, row: Row, columns: Columns, rows: Rows) -> None:
    """Add the row's label, split and group to `rows`."""
    if (label := row.cells[columns["label"]]) in NO_VALUE:
        raise table.error(row.line, f"has no label{f', only {label!r}' if label else ''}")
    named = row.cells[columns["split"]] if "split" in columns else "train"
    if not (split := "train" if named == "train" else split_named(named)):
        raise table.error(row.line, f"has the split {named!r}: write train, val or test")
    rows.labels.append(tidy(label))
    rows.splits.append(split)
    if rows.groups is not None:
        group = row.cells[columns["group"]]
        rows.groups.append("" if group in NO_VALUE else tidy(group).casefold())


def _manifest(
    table: CsvTable, first: list[str], with_images: list[int], folder: Path, notes: list[str]
) -> Rows:
    header = None if any(map(is_image_name, first)) else first
    columns = _named(header or [])
    if with_images and columns.get("path") not in with_images:
        columns["path"] = with_images[0]
        if len(with_images) > 1:
            raise InputError(f"{table.path} has several columns of images: head one 'path'")
    if "path" not in columns:
        raise InputError(f"{table.path} has no column of image files, and too few for pixels")
    rest = [c for c in range(table.width) if c not in columns.values()]
    rest = [c for c in rest if not header or _key(header[c]) not in _ROW_NUMBERS]
    if "label" not in columns:
        if len(rest) != 1:
            raise InputError(
                f"cannot tell which column of {table.path} has the labels: head it 'label' "
                f"(the first row is {some(first)})"
            )
        columns["label"] = rest.pop()
    if header:
        used = ", ".join(f"{role} from {header[c]!r}" for role, c in sorted(columns.items()))
        unused = f"; not used: {some([header[c] for c in rest])}" if rest else ""
        notes.append(f"Columns: {used}{unused}.")

    files: list[str] = []
    rows = Rows([], [], [] if "group" in columns else None, files)
    for row in table.rows(header):
        if not (name := row.cells[columns["path"]]):
            raise table.error(row.line, "has no path")
        files.append(_located(str(folder), name))
        _describe(table, row, columns, rows)
    return rows


def _located(folder: str, name: str) -> str:
    """A table made on Windows or macOS spells slashes or accents in its own way."""
    spellings = (unicodedata.normalize(form, name.replace("\\", "/")) for form in ("NFC", "NFD"))
    exact = os.path.join(folder, name)  # noqa: PTH118  a Path for each row is slow
    if name.isascii() and "\\" not in name:
        return exact
    paths = (exact, *(str(Path(folder, spelling)) for spelling in spellings))
    return next(filter(os.path.exists, paths), exact)


def _pixel_rows(
    table: CsvTable, head: list[list[str]], notes: list[str]
) -> tuple[NDArray[np.float32], Rows]:
    header = head[0] if is_header(head[0], head[1:]) else None
    columns = _named(header or [])
    free = [c for c in range(table.width) if c not in columns.values()]
    free = [c for c in free if not header or _key(header[c]) not in _ROW_NUMBERS]
    if header and len(numbered := _numbered(header, free)) > len(free) / 2:
        rest, free = sorted(set(free).difference(numbered)), numbered
        if "label" not in columns and len(rest) == 1:
            columns["label"] = rest.pop()
        if rest:
            notes.append(f"Columns that are not used: {some([header[c] for c in rest])}.")
    if len(free) < _FEWEST_PIXELS:
        raise InputError(f"{table.path} has no column of image files, and too few for pixels")
    if "label" not in columns:
        columns["label"] = _label_at_an_end(table, header, free[0], free[-1])
        free.remove(columns["label"])

    rows = Rows([], [], [] if "group" in columns else None)
    pixel_cells, values = itemgetter(*free), bytearray()
    sample = islice((cell for row in head[1:] for cell in pixel_cells(row)), _SAMPLE_PIXELS)
    mark = decimal_mark(sample) or ("point" if table.delimiter == "," else "comma")
    for row in table.rows(header):
        _describe(table, row, columns, rows)
        cells = pixel_cells(row.cells)
        if mark == "comma":
            cells = [cell.replace(",", ".") for cell in cells]
        try:
            values += np.array(list(map(float, cells)), np.float32).data
        except ValueError:
            wrong = next(cell for cell in cells if math.isnan(plain_number(cell)))
            raise table.error(row.line, f"has {wrong!r} where a pixel should be") from None
    pixels = np.frombuffer(values, np.float32).reshape(-1, len(free))
    if header and (last := re.fullmatch(r"(\d+)x(\d+)", header[free[-1]])):
        height, width = map(int, last.groups())  # headings that run from 1x1 to 28x28
        if height * width == len(free):
            return pixels.reshape(-1, height, width), rows
    return pixels, rows


def _numbered(header: list[str], free: list[int]) -> list[int]:
    """Columns such as `pixel7` or `1x8`, in the order of their numbers if they are one series."""
    numbered = [column for column in free if re.search("[0-9]", header[column])]
    if len({re.sub("([0-9]+x)?[0-9]+$", "", header[column]) for column in numbered}) == 1:
        numbered.sort(key=lambda column: natural_order(header[column]))
    return numbered


def _is_number(cell: str) -> bool:
    return not math.isnan(plain_number(cell.replace(",", ".")))


def _label_at_an_end(table: CsvTable, header: list[str] | None, first: int, last: int) -> int:
    """A corner pixel is nearly always blank or takes many values. Labels do neither."""
    ends = [(row.cells[first], row.cells[last]) for row in table.rows(header)]
    tallies = dict(zip((first, last), map(Counter, zip(*ends, strict=True)), strict=False))
    found = [column for column, tally in tallies.items() if not all(map(_is_number, tally))]
    if not found:
        most = max(map(len, tallies.values()), default=0)
        found = [
            column for column, tally in tallies.items() if max(tally.values()) < 0.9 * len(ends)
        ]
        if len(found) == 2:
            found = [column for column in found if 2 * len(tallies[column]) <= most]
    if len(found) != 1:
        raise InputError(
            f"cannot tell which column of {table.path} has the labels: head it 'label'"
        )
    return found[0]
