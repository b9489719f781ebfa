"""The datasets that have a name."""

import gzip
from pathlib import Path

import numpy as np
import platformdirs

from evo_shared.dataset import SPLITS, Dataset, Split
from evo_shared.errors import InputError

DIGITS = tuple("0123456789")


def read_public(name: str, data_dir: Path | None) -> Dataset:
    if name == "mnist-sample":
        with np.load(Path(__file__).with_name("mnist_sample.npz")) as arrays:
            splits = [
                Split(arrays[f"x_{s}"][..., None], arrays[f"y_{s}"].astype(np.int64))
                for s in SPLITS
            ]
        return Dataset.of(DIGITS, *splits)
    if data_dir is None:
        from torchvision.datasets import MNIST

        try:
            data_dir = Path(
                MNIST(platformdirs.user_cache_path("evofarm"), download=True).raw_folder
            )
        except (OSError, RuntimeError) as error:
            raise InputError("could not download mnist: pass --data-dir") from error
    train, test = (
        Split(
            _idx(data_dir / f"{prefix}-images-idx3-ubyte")[..., None],
            _idx(data_dir / f"{prefix}-labels-idx1-ubyte").astype(np.int64),
        )
        for prefix in ("train", "t10k")
    )
    parts = slice(-10_000), slice(-10_000, None)
    first, last = (Split(train.images[part], train.labels[part]) for part in parts)
    return Dataset.of(DIGITS, first, last, test)


def _idx(path: Path) -> np.ndarray:
    try:
        packed = path.with_suffix(".gz")
        raw = path.read_bytes() if path.exists() else gzip.decompress(packed.read_bytes())
        shape = np.frombuffer(raw, ">u4", raw[3], 4)
        return np.frombuffer(raw, np.uint8, offset=4 + 4 * raw[3]).reshape(shape).copy()
    except (OSError, EOFError, ValueError) as error:
        raise InputError(f"{path} is not a readable IDX file: {error}") from error
