"""Tiny trainings on the GPU at hand: with graphs and without, alone and side by side."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from functools import partial
from itertools import cycle
from typing import get_args

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from evo_shared.protocol.architecture import (
    Architecture,
    Augmentation,
    ConvLayer,
    HiddenLayer,
    LayerKind,
    OptimizerName,
)
from evo_shared.protocol.dataset import Dataset, Split
from evo_shared.protocol.fault import GraphsFailed, SlotsFailed
from evo_shared.protocol.job import Job
from evo_worker.engines.cuda.engine import CudaEngine
from evo_worker.memory import memory_errors
from evo_worker.models.cnn import Network
from evo_worker.training.loop import train_job
from evo_worker.training.resident import ResidentDataset

# Of the distance that training moved the weights. The paths launch the same kernels.
TOLERANCE = 0.02
Weights = dict[str, Tensor]


def self_check(gpu: CudaEngine, slots: int) -> None:
    """Raise GraphsFailed if graphs change a job's weights, and SlotsFailed if neighbours do."""
    if not gpu.graphs and slots == 1:
        return
    eager = copy(gpu)
    eager.graphs = False
    random = np.random.default_rng(0)
    split = Split(random.integers(0, 256, (36, 8, 8, 1), np.uint8), np.arange(36) % 2)
    data = ResidentDataset(Dataset.of(("a", "b"), split, split, split), gpu.device)
    jobs = [Job(net, "", data.shape, 3, 3, 1.0, seed=0, weights=True) for net in _architectures()]
    expected = [_trained(eager, data, job) for job in jobs]

    with _blaming(GraphsFailed if gpu.graphs else RuntimeError):
        alone = [_trained(gpu, data, job) for job in jobs]
    repeated = list(map(_difference, jobs, expected, alone))
    for job, difference in zip(jobs, repeated, strict=True):
        if gpu.graphs and not difference <= TOLERANCE:
            raise GraphsFailed(f"the self-check differed on {job.architecture.describe()}")
    if slots == 1:
        return

    with _blaming(SlotsFailed), ThreadPoolExecutor(slots) as pool:
        together = list(pool.map(partial(_trained, gpu, data), jobs))
    # Where jobs repeat to the bit, any difference is a neighbour's doing.
    allowed = TOLERANCE if any(repeated) else 0.0
    for job, difference in zip(jobs, map(_difference, jobs, alone, together), strict=True):
        if not difference <= allowed:
            raise SlotsFailed(f"other jobs changed the result of {job.architecture.describe()}")


@contextmanager
def _blaming(failure: type[Exception]) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise failure(f"the self-check failed: {str(error).splitlines()[0]}") from error


def _trained(gpu: CudaEngine, data: ResidentDataset, job: Job) -> Weights:
    with memory_errors(gpu.device):
        weights = train_job(gpu, job, data, lambda: None).weights
    return safetensors.torch.load(weights) if weights else {}


def _difference(job: Job, expected: Weights, actual: Weights) -> float:
    """The largest of any parameter, as a share of how far it moved. A diverged job has none."""
    if not (expected and actual):
        return math.inf
    first = Network.seeded(job.architecture, job.shape, torch.Generator().manual_seed(job.seed))
    shares = [
        torch.dist(expected[name], actual[name]) / torch.dist(expected[name], start).clamp(1e-30)
        for name, start in first.requires_grad_(False).named_parameters()
    ]
    return float(torch.stack(shares).max())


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
