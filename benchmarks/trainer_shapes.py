"""Step times of the baseline and evofarm on other shapes of image: MNIST, resized and tinted.

Each network trains for one short epoch. Its set-up and a small validation count on both sides.
"""

import argparse
import contextlib
import io
import json
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import msgspec
import torch
from baselines import plain_trainer
from torch import Tensor

from evo_shared.protocol.architecture import Architecture
from evo_shared.protocol.dataset import Dataset, Split
from evo_shared.protocol.job import Job
from evo_worker.training.trainer import TorchTrainer

TRAINING, VALIDATION = 2000, 100


def pictures(folder: Path, side: int, channels: int) -> tuple[Tensor, Tensor]:
    images, labels = (
        t[: TRAINING + VALIDATION] for t in plain_trainer.load(folder, "train", "cpu")
    )
    tints = torch.rand(len(images), channels, 1, 1, generator=torch.Generator().manual_seed(0))
    resized = torch.nn.functional.interpolate(images, side, mode="bilinear")
    return (resized * (0.5 + tints / 2)).round(), labels


def time_baseline(networks: Path, images: Tensor, labels: Tensor) -> list[float]:
    _, channels, side, _ = images.shape
    adapted = patch.multiple(
        plain_trainer,
        load=lambda *_: (images, labels),
        Network=partial(plain_trainer.Network, side=side, channels=channels),
        VALIDATION_SIZE=VALIDATION,
    )
    arguments = ["", str(networks), "--data", "", "--epochs", "1", "--fraction", "1"]
    with (
        adapted,
        patch.object(sys, "argv", arguments),
        contextlib.redirect_stdout(io.StringIO()) as out,
    ):
        plain_trainer.main()
    return [json.loads(line)["seconds"] for line in out.getvalue().splitlines()]


def time_evofarm(architectures: list[Architecture], images: Tensor, labels: Tensor) -> list[float]:
    pixels = images.permute(0, 2, 3, 1).byte().contiguous().numpy()
    train = Split(pixels[:TRAINING], labels[:TRAINING].numpy())
    validation = Split(pixels[TRAINING:], labels[TRAINING:].numpy())
    dataset = Dataset.of(tuple("0123456789"), train, validation, validation)
    trainer = TorchTrainer("cpu")
    with tempfile.NamedTemporaryFile() as file:
        digest = dataset.save(Path(file.name))
        jobs = (Job(a, digest, dataset.info.shape, 1, 1, 1.0, 0) for a in architectures)
        return [trainer.train(job, file.name, lambda: None).outcome.seconds for job in jobs]


def start(description: str | None, *shapes: str) -> tuple[argparse.Namespace, list[Architecture]]:
    """Read the command line and its networks."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("networks", type=Path)
    parser.add_argument("--data", type=Path, required=True, help="folder of MNIST's IDX .gz files")
    parser.add_argument("--shapes", nargs="+", default=shapes, help="each as SIDExCHANNELS")
    options = parser.parse_args()
    options.shapes = [tuple(map(int, shape.split("x"))) for shape in options.shapes]
    torch.optim.SGD([torch.zeros(1)])  # the first optimizer imports much of torch: not to be timed
    return options, msgspec.json.Decoder(Architecture).decode_lines(options.networks.read_bytes())


def main() -> None:
    options, architectures = start(__doc__, "32x3", "64x1")
    data = {shape: pictures(options.data, *shape) for shape in options.shapes}
    # The baseline goes first, since evofarm's trainer changes the process's allocator.
    baselines = {shape: time_baseline(options.networks, *data[shape]) for shape in options.shapes}
    for (side, channels), theirs in baselines.items():
        ours = time_evofarm(architectures, *data[side, channels])
        speeds = [b / a for a, b in zip(ours, theirs, strict=True)]
        print(f"\n{side}x{side}x{channels}: milliseconds a step, baseline and evofarm")
        for architecture, b, a in zip(architectures, theirs, ours, strict=True):
            scale = 1000 * architecture.batch_size / TRAINING
            print(f"{b * scale:9.2f}{a * scale:9.2f}  {architecture.describe()}")
        print(
            f"evofarm is {sum(theirs) / sum(ours):.1f}x as fast in total, "
            f"{statistics.geometric_mean(speeds):.1f}x in the geometric mean, "
            f"and {min(speeds):.1f}x at worst"
        )


if __name__ == "__main__":
    main()
