"""One training step, and what a device offers the epoch loop to take its steps with."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from evo_shared.protocol.job import Job
from evo_worker.models.cnn import Network
from evo_worker.training.augment import warp
from evo_worker.training.resident import ResidentDataset

Beat = Callable[[], None]  # a job's heartbeat: it shows progress, and raises to cancel the job


class Learner(Protocol):
    """A network in training. Images come normalised."""

    def step(self, images: Tensor, labels: Tensor, rate: Tensor | float) -> Tensor | float:
        """Step at this share of the learning rate, and return the loss without penalties."""

    def logits(self, images: Tensor) -> Tensor: ...

    def network(self) -> Network:
        """The plain float32 network, with the weights as they are now."""


class Step(NamedTuple):
    start: int  # in the epoch's order
    images: int
    rate: float
    warped: bool


class Stepper(Protocol):
    """Takes a learner's steps in order, at once or later."""

    @property
    def learner(self) -> Learner: ...

    def begin_epoch(self, order: Tensor, warps: Tensor | None) -> None: ...

    def add(self, step: Step) -> None: ...

    def end_epoch(self) -> float:
        """Finish every step, and return the sum of their images' losses."""


# From a network with its first weights, the classes' weights and the dropout's seed.
Equip = Callable[[Network, Tensor, int], Stepper]


class Engine(Protocol):
    """A CPU core or a GPU, built once in a training process.

    For each job the training loop enters `admit`, equips the network, and hands the stepper each
    epoch's steps. Several threads may do so at once, and none may change another's result.
    """

    device: torch.device
    name: str
    bfloat16: bool

    def admit(self, job: Job, data: ResidentDataset, beat: Beat) -> AbstractContextManager[Equip]:
        """Everything that a job does on the device happens inside this."""

    def in_float32(self, network: Network) -> Callable[[Tensor], Tensor]:
        """A trained network's logits as `predict` will compute them, with no lower precision."""


def train_on(
    learner: Learner,
    data: ResidentDataset,
    batch: Tensor,
    warps: Tensor | None,
    rate: Tensor | float,
) -> Tensor | float:
    """The whole step on the training images with these numbers. It gives their mean loss."""
    inputs = data.normalise(data.train.images.index_select(0, batch))
    if warps is not None:
        inputs = warp(inputs, warps.index_select(0, batch))
    return learner.step(inputs, data.train.labels.index_select(0, batch), rate)
