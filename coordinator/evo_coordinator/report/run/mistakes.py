"""Where the exported model is wrong: confusions, error per class and pictures."""

import base64
import io
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from evo_coordinator.report.tables import Column, Table
from evo_coordinator.store.folder import OpenRun
from evo_coordinator.store.records import ModelScore
from evo_coordinator.words import number, percent
from evo_shared.protocol.dataset import DatasetInfo, open_arrays

MOST_CLASSES = 20  # in the confusion matrix
MOST_PICTURES = 36
PICTURE_SIDE = 96
Labels = NDArray[np.int64]


class Confusion(NamedTuple):
    classes: list[str]
    counts: list[list[int]]  # true class by answer; a last column sums the classes left out
    partial: bool
    most_wrong: int


class Picture(NamedTuple):
    png: str  # base64
    label: str
    answer: str
    file: str | None


def confusion(classes: tuple[str, ...], labels: Labels, answers: Labels) -> Confusion:
    """Of many classes, it keeps those of the most frequent confusions."""
    pairs = Counter(zip(labels.tolist(), answers.tolist(), strict=True))
    confused = [c for pair, _ in pairs.most_common() if pair[0] != pair[1] for c in pair]
    kept = sorted(list(dict.fromkeys([*confused, *range(len(classes))]))[:MOST_CLASSES])
    counts = [[pairs[label, answer] for answer in kept] for label in kept]
    if partial := len(kept) < len(classes):
        totals = np.bincount(labels, minlength=len(classes))[kept].tolist()
        counts = [[*row, total - sum(row)] for row, total in zip(counts, totals, strict=True)]
    most_wrong = max(n for own, row in enumerate(counts) for c, n in enumerate(row) if c != own)
    return Confusion([classes[c] for c in kept], counts, partial, most_wrong)


def classes_table(data: DatasetInfo, model: ModelScore) -> Table:
    """The worst first."""
    errors = [model.class_errors[name] for name in data.classes]
    rows = zip(data.classes, errors, data.counts["test"], strict=True)
    worst = max(error or 0 for error in errors)
    columns = [Column("Class"), Column("Error", percent, full_bar=worst), Column("Images", number)]
    ordered = sorted(rows, key=lambda row: (row[1] is None, -(row[1] or 0)))
    return Table("classes", columns, ordered)


def wrong_pictures(
    run: OpenRun, labels: Labels, answers: Labels, with_files: bool
) -> list[Picture]:
    """The classes take turns, so that a test split in order of class does not show only one."""
    seen, turns = Counter[int](), {}
    for index in np.flatnonzero(labels != answers).tolist():
        turns[index] = seen[labels[index]] = seen[labels[index]] + 1
    chosen = sorted(sorted(turns, key=turns.__getitem__)[:MOST_PICTURES], key=lambda n: labels[n])
    with open_arrays(run.folder.dataset_file) as arrays:
        images = arrays["test_images"][chosen]
    files = (run.folder.sources() or {}).get("test") if with_files else None
    names = run.settings.recipe.data.classes
    return [
        Picture(_png(image), names[labels[n]], names[answers[n]], files[n] if files else None)
        for n, image in zip(chosen, images, strict=True)
    ]


def _png(pixels: NDArray[np.uint8]) -> str:
    image = Image.fromarray(pixels if pixels.shape[-1] == 3 else pixels[..., 0])
    image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    file = io.BytesIO()
    image.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
