"""Small networks and batches for the trainer's tests."""

from typing import Any, get_args

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from evo_shared.protocol.architecture import (
    Activation,
    Architecture,
    ConvLayer,
    HiddenLayer,
    LayerKind,
    Regularization,
)
from evo_shared.protocol.description import Shape
from evo_worker.models.cnn import Network


def small(kind: LayerKind = "dense", dropout: float = 0.0, **changes: Any) -> Architecture:
    """On 28x28 images, the first hidden layer sees four time steps."""
    return Architecture(
        **{
            "conv": (ConvLayer(6, 4, "relu", 2), ConvLayer(8, 3, "linear", 3)),
            "fc": (
                HiddenLayer(kind, 24, "relu", "l1l2", dropout),
                HiddenLayer("dense", 16, "linear", "l2", 0.0),
            ),
            "batch_size": 25,
            "optimizer": "adam",
            "learning_rate": 0.005,
        }
        | changes
    )


def drawn(seed: int) -> tuple[Architecture, Shape]:
    """Odd sizes of everything. One step of its optimizer subtracts exactly the gradient."""
    random = np.random.default_rng(seed)

    def pick(*options: Any) -> Any:
        return options[random.integers(len(options))]

    def up_to(most: int) -> int:
        return int(random.integers(1, most + 1))

    activations = get_args(Activation)
    conv = tuple(
        ConvLayer(
            pick(1, 2, 7, 16, 24, 40, 64, 82), up_to(9), pick(*activations), pick(1, 2, 2, 3, 5)
        )
        for _ in range(up_to(3))
    )
    fc = tuple(
        HiddenLayer(
            pick("rnn", "lstm", "dense"),
            pick(3, 8, 32, 70, 300),
            pick(*activations),
            pick(*get_args(Regularization)),
            0.0,
        )
        for _ in range(up_to(2))
    )
    shape = Shape(up_to(24), up_to(24), up_to(4), 1 + up_to(20))
    return Architecture(conv, fc, up_to(27), "sgd", 1.0), shape


def drawn_wide(seed: int) -> tuple[Architecture, Shape]:
    """The same with norms, residual layers, a global pool and label smoothing."""
    (architecture, shape), random = drawn(seed), np.random.default_rng([seed, 1])
    conv = []
    for layer in architecture.conv:
        conv.append(replace(layer, pool=min(layer.pool, 2), norm=random.random() < 0.8))
        if random.random() < 0.5:
            conv.append(replace(conv[-1], pool=1, residual=True, kernel=3))
    wide = replace(
        architecture,
        conv=tuple(conv),
        fc=tuple(replace(fc, kind="gru") if seed % 4 == 1 else fc for fc in architecture.fc)[
            : random.integers(3)
        ],
        batch_size=architecture.batch_size + 7,  # a norm of a few values is ill-conditioned
        global_pool=random.random() < 0.5,
        label_smoothing=0.1,
    )
    return wide, shape


def seeded(architecture: Architecture, shape: Shape) -> Network:
    return Network.seeded(architecture, shape, torch.Generator().manual_seed(0))


def batch(count: int, shape: Shape, seed: int = 0) -> tuple[Tensor, Tensor]:
    generator = torch.Generator().manual_seed(seed)
    images = torch.randn(count, shape.channels, shape.height, shape.width, generator=generator)
    return images, torch.randint(shape.classes, (count,), generator=generator)
