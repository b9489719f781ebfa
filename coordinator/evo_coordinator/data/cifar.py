"""CIFAR-10's Python version: its archive, or the folder that this unpacks to."""

import hashlib
import pickle
import tarfile
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from evo_shared.errors import InputError
from evo_shared.protocol.dataset import Split

_MOST_BYTES = 1 << 25  # a batch has 31 MB


def read_cifar(root: Path) -> list[Split]:
    """The training and the test split."""
    from torchvision.datasets import CIFAR10

    checksums = dict(CIFAR10.train_list + CIFAR10.test_list)
    # Browsers may unpack the gzip layer, and shorten the name to match.
    places = [CIFAR10.base_folder, CIFAR10.filename, CIFAR10.filename.removesuffix(".gz")]
    paths = [root] if root.name == CIFAR10.base_folder else [root / place for place in places]
    if (source := next(filter(Path.exists, paths), None)) is None:
        raise InputError(f"{root} has neither {CIFAR10.filename} nor {CIFAR10.base_folder}")
    batches = {}
    try:
        for name, file in _files(source):
            if name in checksums:
                batches[name] = _batch(file.read(_MOST_BYTES), checksums[name])
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"{source} is truncated or no archive; fetch it again") from error
    splits = []
    for listed in CIFAR10.train_list, CIFAR10.test_list:
        parts = []
        for name, _ in listed:
            if (batch := batches.pop(name, None)) is None:
                raise InputError(f"{source} has no complete, unchanged {name} of CIFAR-10")
            parts.append(batch)
        splits.append(Split(*map(np.concatenate, zip(*parts, strict=True))))
    return splits


def _files(source: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Nothing is unpacked to the disk."""
    if source.is_dir():
        for path in filter(Path.is_file, source.iterdir()):
            with path.open("rb") as stream:
                yield path.name, stream
        return
    with tarfile.open(source) as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                yield Path(member.name).name, file


def _batch(content: bytes, md5: str) -> Split | None:
    """A pickle can run code, so only the published bytes are ever loaded."""
    if hashlib.md5(content, usedforsecurity=False).hexdigest() != md5:
        return None
    with warnings.catch_warnings(action="ignore"):  # an early NumPy wrote them
        batch = pickle.loads(content, encoding="latin1")
    images = batch["data"].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return Split(images, np.array(batch["labels"], np.int64))
