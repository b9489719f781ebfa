"""The datasets that have a name. They keep their published order and splits."""

import io
import socket
import tempfile
import warnings
from contextlib import redirect_stderr, redirect_stdout, suppress
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evo_coordinator.data.arrays import fit_images
from evo_coordinator.data.cache import cache_folder
from evo_coordinator.data.idx import read_idx_pair
from evo_coordinator.data.loaded import Progress
from evo_shared.dataset import SPLITS, Dataset, Split
from evo_shared.errors import InputError

VALIDATION_SIZE = 10_000
SILENCE_SECONDS = 5.0


class Public(NamedTuple):
    torchvision_class: str
    classes: str
    first_labels: tuple[int, ...] = ()  # tell apart the datasets whose files have equal names


_DIGITS = "0,1,2,3,4,5,6,7,8,9"
SAMPLE = "mnist-sample"
PUBLIC = {
    "mnist": Public("MNIST", _DIGITS, (5, 0, 4, 1, 9, 2)),
    SAMPLE: Public("", _DIGITS),
    "fashion-mnist": Public(
        "FashionMNIST",
        "T-shirt/top,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Ankle boot",
        (9, 0, 0, 3, 0, 2),
    ),
    "kmnist": Public("KMNIST", "o,ki,su,tsu,na,ha,ma,ya,re,wo"),
    "cifar10": Public("CIFAR10", "airplane,automobile,bird,cat,deer,dog,frog,horse,ship,truck"),
}


def read_public(
    name: str, data_dir: Path | None, image_size: tuple[int, int] | None, progress: Progress
) -> Dataset:
    if name == SAMPLE:
        if data_dir:
            raise InputError(f"{SAMPLE} is built in: drop --data-dir, or use --dataset mnist")
        with np.load(Path(__file__).with_name("mnist_sample.npz")) as arrays:
            splits = [Split(arrays[f"x_{s}"][..., None], arrays[f"y_{s}"]) for s in SPLITS]
    else:
        root = data_dir or _downloaded(name, progress)
        (images, labels), test = _cifar(root) if name == "cifar10" else _mnist_like(name, root)
        parts = slice(-VALIDATION_SIZE), slice(-VALIDATION_SIZE, None)
        splits = [*(Split(images[part], labels[part]) for part in parts), test]
    size = image_size or splits[0].images.shape[1:3]
    train, validation, test = (
        Split(fit_images(images, size), labels.astype(np.int64)) for images, labels in splits
    )
    return Dataset.of(tuple(PUBLIC[name].classes.split(",")), train, validation, test)


def _mnist_like(name: str, root: Path) -> list[Split]:
    torchvision_folder = root / PUBLIC[name].torchvision_class / "raw"
    folder = torchvision_folder if torchvision_folder.is_dir() else root
    advice = f"for other IDX files use --dataset {folder}"
    splits = []
    for prefix, count in ("train-", 60_000), ("t10k-", 10_000):
        images, labels = read_idx_pair(folder, prefix)
        if images.shape != (count, 28, 28) or labels.max() > 9:
            raise InputError(
                f"the {prefix}* files in {folder} are not {name}, which has {count:,} images of "
                f"28x28 in ten classes there; {advice}"
            )
        splits.append(Split(images[..., None], labels.astype(np.int64)))
    first = tuple(splits[0].labels[:6].tolist())
    for other, public in PUBLIC.items():
        if public.first_labels == first and other != name:
            raise InputError(f"{folder} holds {other}, not {name}: use --dataset {other}")
    return splits


def _cifar(root: Path) -> list[Split]:
    from torchvision.datasets import CIFAR10

    root = root.parent if root.name == CIFAR10.base_folder else root
    try:
        # torchvision unpickles these files only if their checksums are the published ones.
        with warnings.catch_warnings(action="ignore"):
            parts = [CIFAR10(root, train=train) for train in (True, False)]
    except (OSError, RuntimeError) as error:
        raise InputError(f"{root} has no complete, unchanged {CIFAR10.base_folder}") from error
    return [Split(part.data, np.array(part.targets)) for part in parts]


def _downloaded(name: str, progress: Progress) -> Path:
    """The folder appears only when it is complete, so an interrupted download does no harm."""
    try:
        folder = cache_folder("downloads") / name
        if not folder.exists():
            progress(f"Downloading {name} to {folder}")
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                _download(name, Path(scratch, name))
                with suppress(OSError):  # another run was quicker
                    Path(scratch, name).rename(folder)
    except (OSError, RuntimeError, HTTPException) as error:
        reason = str(error).strip().splitlines()[-1]
        raise InputError(
            f"could not download {name} ({reason}): put its files in a folder and pass "
            f"--data-dir, or try --dataset {SAMPLE}"
        ) from error
    return folder


def _download(name: str, folder: Path) -> None:
    from torchvision import datasets

    # torchvision sets no timeout, and prints a line for every few kilobytes.
    usual = socket.getdefaulttimeout()
    socket.setdefaulttimeout(SILENCE_SECONDS)
    try:
        with (
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
            warnings.catch_warnings(action="ignore"),
        ):
            getattr(datasets, PUBLIC[name].torchvision_class)(folder, download=True)
    finally:
        socket.setdefaulttimeout(usual)
