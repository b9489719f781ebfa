"""A decoded dataset with its splits, and the one file in which it is kept and sent."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from evo_shared.errors import DamagedFileError
from evo_shared.protocol.description import Shape
from evo_shared.record import Record

SPLITS = ("train", "validation", "test")
_SAMPLE_VALUES = 1 << 26  # enough for a mean and a deviation, and more than MNIST has


class Split(NamedTuple):
    images: NDArray[np.uint8]  # count, height, width, channels
    labels: NDArray[np.int64]  # positions in DatasetInfo.classes


class DatasetInfo(Record, frozen=True):
    """What a model needs to know of its data. A network sees (pixel - mean) / std."""

    shape: Shape
    classes: tuple[str, ...]
    mean: tuple[float, ...]  # of each channel of the training split, in 0..255
    std: tuple[float, ...]
    counts: dict[str, tuple[int, ...]]  # images of each class, by split
    deep_bits: int = 16  # how many bits of a 16-bit picture are in use

    def size(self, split: str) -> int:
        return sum(self.counts[split])


@dataclass(frozen=True)
class Dataset:
    """Any first part of the training split is a fair sample of it."""

    info: DatasetInfo
    train: Split
    validation: Split
    test: Split

    @classmethod
    def of(
        cls,
        classes: tuple[str, ...],
        train: Split,
        validation: Split,
        test: Split,
        deep_bits: int = 16,
    ) -> "Dataset":
        _, height, width, channels = train.images.shape
        mean, std = _channel_statistics(train.images[: _SAMPLE_VALUES // train.images[0].size + 1])
        counts = {
            name: tuple(np.bincount(split.labels, minlength=len(classes)).tolist())
            for name, split in zip(SPLITS, (train, validation, test), strict=True)
        }
        shape = Shape(height, width, channels, len(classes))
        info = DatasetInfo(shape, classes, mean, std, counts, deep_bits)
        return cls(info, train, validation, test)

    def save(self, path: Path) -> str:
        """Write the file and return its content hash."""
        arrays = {"info": np.frombuffer(msgspec.json.encode(self.info), np.uint8)}
        for name in SPLITS:
            arrays[f"{name}_images"], arrays[f"{name}_labels"] = getattr(self, name)
        with path.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
        return file_digest(path)

    @classmethod
    def load(cls, path: Path) -> "Dataset":
        with open_arrays(path) as arrays:
            info = read_info(path)
            return cls(info, *(Split(arrays[f"{s}_images"], arrays[f"{s}_labels"]) for s in SPLITS))


@contextmanager
def open_arrays(path: Path) -> Iterator[Mapping[str, NDArray[Any]]]:
    """A stored dataset's arrays. Each is read, and held to its checksum, when it is asked for."""
    from tokenize import TokenError
    from zipfile import BadZipFile

    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            yield arrays
    except FileNotFoundError as error:
        raise DamagedFileError(f"{path} is missing") from error
    except (BadZipFile, EOFError, KeyError, NotImplementedError, TokenError, ValueError) as error:
        raise DamagedFileError(f"{path} is damaged: {error}") from error


def read_info(path: Path) -> DatasetInfo:
    with open_arrays(path) as arrays:
        return msgspec.json.decode(arrays["info"].tobytes(), type=DatasetInfo)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _channel_statistics(images: NDArray[np.uint8]) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Exact integer sums over small pieces, so that no float copy of the images is made."""
    pixels = images.reshape(-1, images.shape[-1])
    sums = np.zeros((2, pixels.shape[1]), np.int64)
    for start in range(0, len(pixels), 1 << 15):
        piece = pixels[start : start + (1 << 15)].T.astype(np.int32, order="C")
        sums += piece.sum(1), np.einsum("cp,cp->c", piece, piece)  # 2**15 * 255**2 < 2**31
    mean, mean_square = sums / len(pixels)
    std = np.sqrt(np.maximum(mean_square - mean**2, 0))
    return tuple(mean.tolist()), tuple(np.where(std > 1e-3, std, 1.0).tolist())
