"""Make the bundled `mnist-sample` from the four IDX files of MNIST.

python benchmarks/make_mnist_sample.py MNIST_FOLDER
"""

import sys
from pathlib import Path

import numpy as np

from evo_coordinator import data

IMAGES_PER_DIGIT = {"train": 500, "validation": 100, "test": 100}


def main(folder: Path) -> None:
    mnist = data.load_dataset("mnist", data_dir=folder).dataset
    random = np.random.default_rng(0)
    arrays = {}
    for name, count in IMAGES_PER_DIGIT.items():
        images, labels = getattr(mnist, name)
        drawn = [random.choice(np.flatnonzero(labels == d), count, False) for d in range(10)]
        # Every ten images hold each digit once, so any first part is a fair sample.
        rows = random.permuted(np.stack(drawn, axis=1), axis=1).ravel()
        arrays[f"x_{name}"] = images[rows, ..., 0]
        arrays[f"y_{name}"] = labels[rows].astype(np.uint8)
    np.savez_compressed(Path(data.__file__).with_name("mnist_sample.npz"), **arrays)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
