"""The datasets that have a name. They keep their published order and splits."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evo_coordinator.data.arrays import fit_images
from evo_coordinator.data.idx import read_idx_pair
from evo_coordinator.data.loaded import Notify
from evo_coordinator.words import quoted
from evo_shared.errors import InputError
from evo_shared.protocol.dataset import SPLITS, Dataset, Split

VALIDATION_SIZE = 10_000


class Public(NamedTuple):
    torchvision_class: str
    classes: str
    sha256: str | None = None  # of its pixels and labels: IDX datasets share names and sizes


_DIGITS = "0,1,2,3,4,5,6,7,8,9"
SAMPLE = "mnist-sample"
PUBLIC = {
    "mnist": Public(
        "MNIST", _DIGITS, "06b0d1f124c4e5fa796686ade41a9b778edacc8622f2195a352ef479ad44fc16"
    ),
    SAMPLE: Public("", _DIGITS),
    "fashion-mnist": Public(
        "FashionMNIST",
        "T-shirt/top,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Ankle boot",
        "ca3ab2a37f845e1b8ae23cab1b51749a3011ba3bf1d9016176d75cbaabac376f",
    ),
    "kmnist": Public("KMNIST", "o,ki,su,tsu,na,ha,ma,ya,re,wo"),
    "cifar10": Public("CIFAR10", "airplane,automobile,bird,cat,deer,dog,frog,horse,ship,truck"),
}


def read_public(
    name: str, data_dir: Path | None, image_size: tuple[int, int] | None, progress: Notify
) -> Dataset:
    if name == SAMPLE:
        if data_dir:
            raise InputError(f"{SAMPLE} is built in: drop --data-dir, or use --dataset mnist")
        with np.load(Path(__file__).with_name("mnist_sample.npz")) as arrays:
            splits = [Split(arrays[f"x_{s}"][..., None], arrays[f"y_{s}"]) for s in SPLITS]
    else:
        from evo_coordinator.data.cifar import read_cifar
        from evo_coordinator.data.downloads import downloaded

        root = data_dir or downloaded(name, PUBLIC[name].torchvision_class, progress)
        if name == "cifar10":
            train, test = read_cifar(root)
        else:
            torchvision_folder = root / PUBLIC[name].torchvision_class / "raw"
            folder = torchvision_folder if torchvision_folder.is_dir() else root
            train, test = _mnist_like(name, folder)
            if data_dir:  # a download was held to its checksums
                _require_content(name, folder, train, test)
        images, labels = train
        parts = slice(-VALIDATION_SIZE), slice(-VALIDATION_SIZE, None)
        splits = [*(Split(images[part], labels[part]) for part in parts), test]
    size = image_size or splits[0].images.shape[1:3]
    train, validation, test = (
        Split(fit_images(images, size), labels.astype(np.int64)) for images, labels in splits
    )
    return Dataset.of(tuple(PUBLIC[name].classes.split(",")), train, validation, test)


def _mnist_like(name: str, folder: Path) -> list[Split]:
    splits = []
    for prefix, count in ("train-", 60_000), ("t10k-", 10_000):
        images, labels = read_idx_pair(folder, prefix)
        if images.shape != (count, 28, 28) or labels.max() > 9:
            raise InputError(
                f"the {prefix}* files in {folder} are not {name}, which has {count:,} images of "
                f"28x28 in ten classes there; {_advice(folder)}"
            )
        splits.append(Split(images[..., None], labels.astype(np.int64)))
    return splits


def _require_content(name: str, folder: Path, *splits: Split) -> None:
    """Copies of a dataset are packed in many ways, so the files' own checksums say nothing."""
    found = content_digest(*splits)
    for other, public in PUBLIC.items():
        if public.sha256 == found and other != name:
            raise InputError(f"{folder} holds {other}, not {name}: use --dataset {other}")
    if PUBLIC[name].sha256 not in (None, found):
        raise InputError(
            f"the files in {folder} are not {name}: their images or labels differ from the "
            f"published ones; {_advice(folder)}"
        )


def content_digest(*splits: Split) -> str:
    digest = hashlib.sha256()
    for images, labels in splits:
        digest.update(images.data)
        digest.update(labels.astype(np.uint8).data)
    return digest.hexdigest()


def _advice(folder: Path) -> str:
    return f"for other IDX files use --dataset {quoted(folder)}"
