"""IDX files, the format of MNIST, gzipped or not."""

import gzip
import math
import re
import struct
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evo_coordinator.data.sizes import MAX_BYTES
from evo_shared.errors import InputError
from evo_shared.image_files import list_folder

_IMAGES_NAME = re.compile(r"(.*)images[-._]idx[34][-._]ubyte(\.gz)?", re.IGNORECASE)
_LABELS_NAME = re.compile(r"(.*)labels[-._]idx1[-._]ubyte(\.gz)?", re.IGNORECASE)
_UNSIGNED_BYTES = b"\0\0\x08"


def is_idx_images(path: Path) -> bool:
    return bool(_IMAGES_NAME.fullmatch(path.name))


def idx_prefixes(folder: Path) -> list[str]:
    """What comes before `images-idx3-ubyte` in the folder's names, such as `train-`."""
    return list(_by_prefix(folder, _IMAGES_NAME))


def read_idx_pair(folder: Path, prefix: str) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Images and their labels."""
    paths = []
    for pattern, usual in (_IMAGES_NAME, "images-idx3-ubyte"), (_LABELS_NAME, "labels-idx1-ubyte"):
        if not (path := _by_prefix(folder, pattern).get(prefix)):
            raise InputError(f"{folder} has no {prefix}{usual} or {prefix}{usual}.gz")
        paths.append(path)
    images, labels = _read(paths[0], (3, 4), "images"), _read(paths[1], (1,), "labels")
    if len(images) != len(labels):
        raise InputError(
            f"{paths[0]} has {len(images):,} images, but {paths[1].name} has {len(labels):,} labels"
        )
    return images, labels


def _by_prefix(folder: Path, pattern: re.Pattern[str]) -> dict[str, Path]:
    paths = map(Path, reversed(list_folder(str(folder)).others))  # the unpacked file wins
    return {match[1]: path for path in paths if (match := pattern.fullmatch(path.name))}


def _read(path: Path, dimensions: tuple[int, ...], what: str) -> NDArray[np.uint8]:
    try:
        with path.open("rb") as raw:
            # Browsers unpack downloads and keep the name, so the name does not tell.
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            kind, rank = struct.unpack("3sB", file.read(4))
            if kind != _UNSIGNED_BYTES or rank not in dimensions:
                raise InputError(f"{path} is not an IDX file of 8-bit {what}")
            shape = struct.unpack(f">{rank}I", file.read(4 * rank))
            if not 0 < (size := math.prod(shape)) <= MAX_BYTES:
                raise InputError(
                    f"{path} claims {size:,} bytes; from 1 byte to {MAX_BYTES >> 30} GiB is read"
                )
            values = np.empty(size, np.uint8)
            for start in range(0, size, 1 << 20):
                piece = values[start : start + (1 << 20)]
                if file.readinto(piece.data) < len(piece):
                    raise EOFError
            if file.read(1):
                raise InputError(f"{path} is longer than its header says")
    except (EOFError, struct.error) as error:
        raise InputError(f"{path} is truncated; fetch it again") from error
    except (OSError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    return values.reshape(shape)
