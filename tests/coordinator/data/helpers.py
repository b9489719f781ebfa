import gzip
import struct

import numpy as np
import pytest

from evo_coordinator.data import load_dataset
from evo_shared.errors import InputError
from evo_shared.protocol.dataset import SPLITS


def load(path, **options):
    return load_dataset(str(path), **options)


def refusal(path, **options):
    """The one line with which the source is refused."""
    with pytest.raises(InputError) as caught:
        load(path, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def assert_same(one, other, splits=SPLITS):
    for name in splits:
        for ours, theirs in zip(getattr(one, name), getattr(other, name), strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)
    if splits == SPLITS:
        assert one.info == other.info


def pairs(images, labels):
    return {(image.tobytes(), str(label)) for image, label in zip(images, labels, strict=True)}


def labelled(dataset):
    """Every image of a dataset with its class's name."""
    names = np.array(dataset.info.classes)
    splits = (getattr(dataset, name) for name in SPLITS)
    return set().union(*(pairs(images, names[labels]) for images, labels in splits))


def idx_bytes(array):
    header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


def write_idx(folder, prefix, images, labels, suffix=""):
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in ("images-idx3", images[..., 0]), ("labels-idx1", labels):
        data = gzip.compress(idx_bytes(array), 1) if suffix else idx_bytes(array)
        (folder / f"{prefix}-{name}-ubyte{suffix}").write_bytes(data)
