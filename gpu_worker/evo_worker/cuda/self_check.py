"""Compares the graph path with the eager one, on the card at hand."""

from collections.abc import Iterator
from copy import copy
from itertools import cycle
from typing import get_args

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from evo_shared.architecture import (
    Architecture,
    Augmentation,
    ConvLayer,
    HiddenLayer,
    LayerKind,
    OptimizerName,
)
from evo_shared.dataset import Dataset, Split
from evo_shared.fault import GraphsFailed
from evo_shared.job import Job
from evo_worker.cuda.card import Card
from evo_worker.epochs import train_job
from evo_worker.memory import memory_errors
from evo_worker.network import Network
from evo_worker.resident import ResidentDataset

# Of the distance that training moved the weights. The paths launch the same kernels.
TOLERANCE = 0.02


def check_graphs(card: Card) -> None:
    """Raise GraphsFailed unless tiny trainings end with the same weights on both paths."""
    eager = copy(card)
    eager.graphs = False
    random = np.random.default_rng(0)
    split = Split(random.integers(0, 256, (36, 8, 8, 1), np.uint8), np.arange(36) % 2)
    data = ResidentDataset(Dataset.of(("a", "b"), split, split, split), card.device)
    for architecture in _architectures():
        job = Job(architecture, "", data.shape, 3, 3, 1.0, seed=0, weights=True)
        expected = _trained(eager, job, data)
        try:
            with memory_errors():
                actual = _trained(card, job, data)
        except RuntimeError as error:
            raise GraphsFailed(f"the self-check failed: {str(error).splitlines()[0]}") from error
        first = Network.seeded(architecture, data.shape, torch.Generator().manual_seed(job.seed))
        for name, start in first.named_parameters():
            moved = torch.dist(expected[name], start)
            if not actual or not torch.dist(expected[name], actual[name]) <= TOLERANCE * moved:
                raise GraphsFailed(f"the self-check differed on {architecture.describe()}")


def _trained(card: Card, job: Job, data: ResidentDataset) -> dict[str, Tensor]:
    weights = train_job(card, job, data, lambda: None).weights
    return safetensors.torch.load(weights) if weights else {}


def _architectures() -> Iterator[Architecture]:
    """Between them, every optimizer and kind of layer, and all that changes from step to step."""
    plain = (ConvLayer(8, 2, "relu", 2),)
    normed = (ConvLayer(8, 3, "relu", 2, norm=True), ConvLayer(8, 3, "relu", 1, True, True))
    for optimizer, kind, conv in zip(
        get_args(OptimizerName), cycle(get_args(LayerKind)), cycle((plain, plain, normed))
    ):
        yield Architecture(
            conv,
            (HiddenLayer(kind, 16, "relu", "l1l2", 0.5),),
            batch_size=8,
            optimizer=optimizer,
            learning_rate=0.01,
            global_pool=optimizer == "adamw",
            schedule="one-cycle",
            label_smoothing=0.1,
            augmentation=Augmentation(shift=0.2, rotate=10),
        )
