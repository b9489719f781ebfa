"""The network, its loss, its gradients and its optimizers are the baseline's."""

from typing import Any

import msgspec
import pytest
import torch
from torch import Tensor, nn
from torch.testing import assert_close

from benchmarks.baselines import plain_trainer
from evo_shared.protocol.architecture import Architecture, ConvLayer, LayerKind, OptimizerName
from evo_shared.protocol.description import Shape
from evo_worker.engines.base import Learner
from evo_worker.engines.eager import EagerLearner
from evo_worker.engines.kernels.learner import KernelLearner
from tests.worker.networks import batch, drawn, drawn_wide, seeded, small

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")  # the baseline's

MNIST = Shape(28, 28, 1, 10)
KINDS = ("rnn", "lstm", "dense")


def baseline(architecture: Architecture, shape: Shape = MNIST) -> plain_trainer.Network:
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        return plain_trainer.Network(
            msgspec.to_builtins(architecture), shape.height, shape.channels, shape.classes
        )


def learner(name: str, architecture: Architecture) -> Learner:
    network, class_weights = seeded(architecture, MNIST), torch.ones(10)
    if name == "fast":
        return KernelLearner(network, class_weights, 0, bfloat16=False, every_weight=True)
    return EagerLearner(network, class_weights, 0)


def backward(network: plain_trainer.Network, images: Tensor, labels: Tensor) -> float:
    loss = nn.functional.cross_entropy(network(images), labels)
    network.zero_grad()
    (loss + network.penalty()).backward()
    return loss.item()


@pytest.mark.parametrize("seed", range(20))
def test_first_weights_and_logits(seed: int) -> None:
    architecture, shape = drawn(seed)
    shape = msgspec.structs.replace(shape, width=shape.height)
    ours, theirs = seeded(architecture, shape), baseline(architecture, shape)
    assert_close(ours.state_dict(), theirs.state_dict())
    images, _ = batch(3, shape)
    assert_close(ours(images), theirs(images))


@pytest.mark.parametrize("seed", range(20))
def test_any_shape_has_the_size_that_the_coordinator_computes(seed: int) -> None:
    architecture, shape = (drawn_wide if seed % 2 else drawn)(seed)
    network = seeded(architecture, shape)
    assert network(batch(2, shape)[0]).shape == (2, shape.classes)
    size = sum(parameter.numel() for parameter in network.parameters())
    assert size == architecture.cost(shape).parameters


@pytest.mark.parametrize("name", ["eager", "fast"])
@pytest.mark.parametrize("kind", KINDS)
def test_loss_and_gradients(kind: LayerKind, name: str) -> None:
    architecture = small(kind, optimizer="sgd", learning_rate=1.0)
    ours, theirs = learner(name, architecture), baseline(architecture)
    data = batch(25, MNIST)
    assert float(ours.step(*data)) == pytest.approx(backward(theirs, *data), rel=1e-6)
    for after, before in zip(ours.network().parameters(), theirs.parameters(), strict=True):
        assert_close(before - after, before.grad, atol=1e-7, rtol=1e-4)


@pytest.mark.parametrize("name", ["eager", "fast"])
@pytest.mark.parametrize("optimizer", plain_trainer.OPTIMIZERS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "changes",
    [{}, {"conv": (ConvLayer(4, 3, "relu", 9), ConvLayer(8, 8, "linear", 3))}],
    ids=["four time steps", "one time step and dead taps"],
)
def test_three_optimizer_steps(
    changes: dict[str, Any], kind: LayerKind, optimizer: OptimizerName, name: str
) -> None:
    architecture = small(kind, optimizer=optimizer, **changes)
    ours, theirs = learner(name, architecture), baseline(architecture)
    start = baseline(architecture).state_dict()
    stepper = plain_trainer.OPTIMIZERS[optimizer](theirs.parameters(), architecture.learning_rate)
    for step in range(3):
        data = batch(25, MNIST, step)
        ours.step(*data)
        backward(theirs, *data)
        stepper.step()
        actual = ours.network().state_dict()
        for key, expected in theirs.state_dict().items():
            moved = (expected - start[key]).norm()
            assert (actual[key] - expected).norm() <= 1e-3 * moved + 1e-7, (step, key)


def test_dropout_keeps_the_mean_and_acts_only_in_training() -> None:
    network = seeded(small(dropout=0.5), MNIST).requires_grad_(False)
    network.generator = torch.Generator().manual_seed(0)
    image = batch(1, MNIST)[0]
    dropped = network.train()(image.expand(2000, -1, -1, -1))
    assert dropped.std(0).min() > 0.01
    assert_close(dropped.mean(0), network.eval()(image)[0], atol=0.01, rtol=0)
