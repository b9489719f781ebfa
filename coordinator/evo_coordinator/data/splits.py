"""Choose each image's split and place, from its pixels, its label and its group alone.

A salted hash of the pixels stands in for a seeded shuffle. So file names, file formats and the
order of rows change nothing, and neither do the labels of a given test split.
"""

import hashlib
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from evo_coordinator.data.loaded import Images, Loaded, Pixels, Rows
from evo_coordinator.data.names import natural_order
from evo_coordinator.data.sizes import MAX_CLASSES
from evo_shared.errors import InputError
from evo_shared.image_files import printable, some
from evo_shared.protocol.dataset import SPLITS, Dataset, Split

HELD_OUT_SHARE, HELD_OUT_MOST = 0.15, 10_000
_SEED = b"evofarm splits 1"
_TRAIN, _VALIDATION, _TEST, _DROPPED = range(4)

Numbers = NDArray[np.int64]


def check_classes(rows: Rows) -> tuple[str, ...]:
    """The classes in their order. Quick, so it can run before any image is decoded."""
    pairs = set(zip(rows.labels, rows.splits, strict=True))
    classes = sorted({label for label, split in pairs if split == "train"}, key=natural_order)
    if not classes:
        raise InputError("there are no training images")
    if unknown := sorted({label for label, _ in pairs}.difference(classes)):
        raise InputError(f"a class is missing from the training images: {some(unknown)}")
    if len(classes) == 1:
        raise InputError(f"there is only one class, {some(classes)}; a search needs two or more")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{len(classes):,} classes are over the limit of {MAX_CLASSES:,}")
    return tuple(classes)


def assemble(pixels: Pixels, rows: Rows, notes: list[str]) -> Loaded:
    """Reorders `pixels.images` in place; the splits are views of it."""
    classes = check_classes(rows)
    labels, splits = _positions(rows.labels, classes), _positions(rows.splits, SPLITS)
    pictures = _picture_numbers(pixels.images)
    missing = [split for split in (_TEST, _VALIDATION) if split not in splits]
    if rows.groups:
        _check_groups(rows.groups, rows.splits)
    _drop_repeats(splits, pictures, labels, rows.files, notes)
    if missing:
        _hold_out(missing, splits, _units(pictures, rows.groups), labels)
        notes.append(
            f"Set aside {' and '.join(SPLITS[split] for split in reversed(missing))} images from "
            f"each class, with a fixed seed{', keeping groups whole' if rows.groups else ''}."
        )

    members = [np.flatnonzero(splits == split) for split in range(4)]
    members = [part[np.lexsort((labels[part], pictures[part]))] for part in members]
    members[_TRAIN] = members[_TRAIN][_stratified_order(labels[members[_TRAIN]])]
    _check_coverage(classes, [labels[part] for part in members[:_DROPPED]], notes)
    if pixels.caching:
        pixels.caching.join()
    _reorder(pixels.images, np.concatenate(members))
    images = np.split(pixels.images, np.cumsum([len(part) for part in members[:_DROPPED]]))
    train, validation, test = (Split(images[s], labels[members[s]]) for s in range(_DROPPED))
    sources = None
    if files := rows.files:
        sources = {
            name: [printable(files[row]) for row in part.tolist()]
            for name, part in zip(SPLITS, members, strict=False)
        }
    dataset = Dataset.of(classes, train, validation, test, pixels.deep_bits)
    return Loaded(dataset, sources, False, notes)


def _positions(values: list[str], known: tuple[str, ...]) -> Numbers:
    position = {value: index for index, value in enumerate(known)}
    return np.array([position[value] for value in values], np.int64)


def _picture_numbers(images: Images) -> Numbers:
    """Equal for identical images, and in a shuffled order."""
    digests = bytearray()
    for image in images:
        digests += hashlib.sha256(_SEED + image.tobytes()).digest()[:16]
    return np.unique(np.frombuffer(digests, "S16"), return_inverse=True)[1]


def _check_groups(groups: list[str], splits: list[str]) -> None:
    homes = defaultdict(set)
    for group, split in zip(groups, splits, strict=True):
        homes[group].add(split)
    if torn := [group for group, found in homes.items() if group and len(found) > 1]:
        raise InputError(
            f"a group has images in more than one split: {some(torn)}; "
            "give each group one split, or remove the splits to have them made"
        )


def _drop_repeats(
    splits: Numbers, pictures: Numbers, labels: Numbers, files: list[str] | None, notes: list[str]
) -> None:
    """A given test split stays whole, so that its error is the error on the user's files."""

    def note(rows: NDArray[np.intp], what: str) -> None:
        if len(rows):
            example = f" (such as {printable(files[rows[0]])})" if files else ""
            notes.append(f"{what}: {len(rows):,}{example}.")

    last_split = np.zeros(len(pictures), np.int64)
    np.maximum.at(last_split, pictures, splits)
    leaked = np.flatnonzero(splits < last_split[pictures])
    splits[leaked] = _DROPPED
    note(leaked, "Images left out because the validation or test split has the same picture")

    rows = np.flatnonzero(splits < _TEST)
    kept = rows[np.unique(pictures[rows] * MAX_CLASSES + labels[rows], return_index=True)[1]]
    copies = np.setdiff1d(rows, kept, assume_unique=True)
    splits[copies] = _DROPPED
    note(copies, "Copies of an image that were merged with it")
    disputed = kept[np.bincount(pictures[kept])[pictures[kept]] > 1]
    note(disputed, "Images that are identical to one of another class, kept in one split")


def _units(pictures: Numbers, groups: list[str] | None) -> Numbers:
    """Equal for images that must share a split: those linked by copies and by groups."""
    if not groups:
        return pictures
    leaders = list(range(len(pictures)))

    def leader(picture: int) -> int:
        while leaders[picture] != picture:
            leaders[picture] = picture = leaders[leaders[picture]]
        return picture

    first: dict[str, int] = {}
    for picture, group in zip(pictures.tolist(), groups, strict=True):
        if group:
            low, high = sorted((leader(picture), leader(first.setdefault(group, picture))))
            leaders[high] = low
    # The lowest of many numbers is low, which would put the large groups first.
    shuffled = np.random.default_rng(list(_SEED)).permutation(len(pictures))
    return shuffled[[leader(picture) for picture in pictures.tolist()]]


def _hold_out(missing: list[int], splits: Numbers, units: Numbers, labels: Numbers) -> None:
    """Move whole units from training to the missing splits, the same share of every class."""
    rows = np.flatnonzero(splits == _TRAIN)
    if not len(rows):
        return
    share = min(HELD_OUT_SHARE, HELD_OUT_MOST / len(rows))
    labels = labels[rows]
    _, units, sizes = np.unique(units[rows], return_inverse=True, return_counts=True)
    # A unit of several classes counts for its rarest, which has the most to lose.
    rarity = np.bincount(labels).argsort(kind="stable").argsort()
    strata = np.full(len(sizes), MAX_CLASSES)
    np.minimum.at(strata, units, rarity[labels])
    homes = np.full(len(sizes), _TRAIN)
    for stratum in np.unique(strata):
        free = np.flatnonzero(strata == stratum)
        wanted = share * sizes[free].sum()
        for split in missing:
            middles = sizes[free].cumsum() - sizes[free] / 2
            taken = min(max(int(np.searchsorted(middles, wanted)), 1), len(free) - 1)
            homes[free[:taken]], free = split, free[taken:]
    for label in np.setdiff1d(labels, labels[homes[units] == _TRAIN]):
        homes[units[labels == label].min()] = _TRAIN
    splits[rows] = homes[units]


def _stratified_order(labels: Numbers) -> NDArray[np.intp]:
    """Spread each class evenly, so that any first part holds its share of every class."""
    counts = np.bincount(labels)
    ranks = labels.argsort(kind="stable").argsort() - (counts.cumsum() - counts)[labels]
    return np.argsort(ranks / counts[labels], kind="stable")


def _check_coverage(classes: tuple[str, ...], labels: list[Numbers], notes: list[str]) -> None:
    for split, found in zip(SPLITS, labels, strict=True):
        absent = [classes[label] for label in np.setdiff1d(np.arange(len(classes)), found)]
        if absent and split == "train":
            raise InputError(
                f"every training image of {some(absent)} is also a validation or test image"
            )
        if not len(found):
            raise InputError(
                f"too few distinct images or groups to fill a {split} split: "
                f"give {some(absent)} at least three each"
            )
        if absent:
            notes.append(f"The {split} split has no image of {some(absent)}.")


def _reorder(images: Images, order: NDArray[np.intp]) -> None:
    """`images[:] = images[order]` without the copy, by following the permutation's cycles."""
    sources = order.tolist()
    for start in range(len(sources)):
        if sources[start] == start:
            continue
        held, row = images[start].copy(), start
        while (source := sources[row]) != start:
            images[row], sources[row] = images[source], row
            row = source
        images[row], sources[row] = held, row
