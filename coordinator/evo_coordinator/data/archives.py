"""A user's own NPZ or IDX files: arrays of images beside arrays of labels."""

import math
import zipfile
import zlib
from collections import defaultdict
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evo_coordinator.data.idx import idx_prefixes, read_idx_pair
from evo_coordinator.data.loaded import Rows
from evo_coordinator.data.names import split_named, tidy, words
from evo_coordinator.data.sizes import MAX_BYTES
from evo_shared.errors import InputError
from evo_shared.image_files import some
from evo_shared.protocol.dataset import SPLITS

_ROLES = {  # the first that a name holds counts, so `target_names` are not labels
    "names": {"names", "classes"},
    "groups": {"group", "groups"},
    "labels": {"y", "label", "labels", "target", "targets"},
    "images": {"x", "image", "images", "imgs", "data"},
}
_UNNAMED = {"arr_0": "images", "arr_1": "labels"}

Array = NDArray[Any]


def read_idx(folder: Path, only: Path | None = None) -> tuple[list[Array], Rows]:
    """Every pair of IDX files in the folder, or the one whose images are `only`."""
    prefixes = idx_prefixes(folder)
    if only:
        prefixes = [max((p for p in prefixes if only.name.startswith(p)), key=len, default="")]
    parts: dict[str, dict[str, Array]] = {}
    for prefix in prefixes:
        split = "train" if only else split_named(prefix) or "train"
        if split in parts:
            raise InputError(f"{folder} has several {split} sets: {some(prefixes)}; keep one")
        parts[split] = dict(zip(("images", "labels"), read_idx_pair(folder, prefix), strict=True))
    return _joined(folder, parts, None)


def read_npz(path: Path, notes: list[str]) -> tuple[list[Array], Rows]:
    parts: dict[str, dict[str, Array]] = defaultdict(dict)
    unused = []
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path} unpacks to over the limit of {MAX_BYTES >> 30} GiB")
            for member in archive.namelist():
                key = member.removesuffix(".npy")
                if key == member:
                    raise ValueError("it holds other files than arrays; unpack it first")
                roles = (role for role, known in _ROLES.items() if known.intersection(words(key)))
                role, split = next(roles, _UNNAMED.get(key)), split_named(key) or "train"
                if role is None:
                    unused.append(key)
                elif role in parts[split]:
                    raise InputError(f"{path} has {split} {role} twice, once as {key!r}")
                else:
                    parts[split][role] = _read_array(archive, member)
    except (OSError, EOFError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a readable NPZ file: {error}") from error
    except ValueError as error:
        pickled = "it holds Python objects, which are never loaded; save numbers or str arrays"
        reason = pickled if "pickle" in str(error) else error
        raise InputError(f"{path} is not a readable NPZ file: {reason}") from error
    names = parts["train"].pop("names", None)
    if unused:
        notes.append(f"Arrays that are not used: {some(unused)}.")
    return _joined(path, parts, names)


def _read_array(archive: zipfile.ZipFile, member: str) -> Array:
    with archive.open(member) as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except MemoryError as error:  # NumPy's tells the shape that it was asked for
            if math.prod(getattr(error, "shape", ())) > archive.getinfo(member).file_size:
                raise ValueError(f"{member} claims more values than it holds") from error
            raise


def _joined(
    source: Path, parts: dict[str, dict[str, Array]], names: Array | None
) -> tuple[list[Array], Rows]:
    images: list[Array] = []
    groups: list[str] = []
    rows = Rows([], [])
    for split in sorted(parts, key=SPLITS.index):
        part = parts[split]
        if not part.keys() >= {"images", "labels"}:
            raise InputError(
                f"{source} lacks {split} images or labels: name the arrays x and y, "
                "or x_train, y_train, x_test and y_test"
            )
        counts = {role: len(np.atleast_1d(array)) for role, array in part.items()}
        if len(set(counts.values())) > 1:
            found = " but ".join(f"{count:,} {role}" for role, count in counts.items())
            raise InputError(f"the {split} split of {source} has {found}")
        if count := counts["images"]:
            images.append(part["images"])
            rows.labels.extend(_label_texts(source, part["labels"], names))
            rows.splits.extend([split] * count)
            groups += _texts(part["groups"]) if "groups" in part else [""] * count
    if len(groups) != len(rows.labels):
        raise InputError(f"{source} must have one group for each image")
    return images, rows._replace(groups=groups if any(groups) else None)


def _label_texts(source: Path, labels: Array, names: Array | None) -> list[str]:
    labels = labels.reshape(labels.shape[0] if labels.ndim else 1, -1)
    if labels.shape[1] != 1:
        if not (np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all()):
            raise InputError(f"{source} must have one label for each image, or one-hot rows")
        labels = labels.argmax(1)
    if labels.dtype.kind == "f":
        if not (np.isfinite(labels) & (labels == np.rint(labels))).all():
            raise InputError(f"{source} has labels that are missing or are not whole numbers")
        labels = labels.astype(np.int64)
    if names is not None and labels.dtype.kind in "iu":
        if not 0 <= labels.min() <= labels.max() < names.size:
            raise InputError(
                f"{source} has labels {labels.min()}..{labels.max()}, but {names.size} class names"
            )
        labels = names.ravel()[labels]
    texts = _texts(labels)
    if "" in texts:
        raise InputError(f"{source} has an empty label, at position {texts.index('')}")
    return texts


def _texts(values: Array) -> list[str]:
    return [
        tidy(value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value))
        for value in values.ravel().tolist()
    ]
