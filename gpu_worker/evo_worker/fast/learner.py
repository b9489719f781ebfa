"""A Network's training step, with the backward pass written out layer by layer."""

from typing import Protocol

import numpy as np
import torch
from numpy import float32 as f32
from numpy.typing import NDArray
from torch import Tensor, nn

from evo_shared.architecture import Architecture, ConvLayer, HiddenLayer, Shape
from evo_worker.fast.conv import Conv
from evo_worker.fast.dense import Dense
from evo_worker.fast.jit import Floats, kernel
from evo_worker.fast.optimizers import NO_PENALTY, RULES, Optimizer, Parameter
from evo_worker.fast.recurrent import Recurrent
from evo_worker.fast.simd import LANES
from evo_worker.network import Network, penalty_coefficients


class Layer(Protocol):
    def forward(self, x: Floats, training: bool) -> Floats: ...

    def backward(self, dy: Floats) -> Floats:
        """Update the layer's weights, and return the gradient of its last input."""

    def store(self) -> None:
        """Write the weights back into the Network."""


class Activation:
    """ReLU and dropout, as one factor for each value."""

    def __init__(self, layer: HiddenLayer, random: np.random.Generator) -> None:
        self._relu, self._dropout, self._random = layer.activation == "relu", layer.dropout, random

    def forward(self, x: Floats, training: bool) -> Floats:
        self._factors = (x > 0).astype(f32) if self._relu else np.ones_like(x)
        if training and self._dropout:
            self._factors *= self.dropout_mask(x.shape)
        return x * self._factors

    def dropout_mask(self, shape: tuple[int, ...]) -> Floats:
        """Raw 16-bit draws are several times cheaper than floats."""
        size = int(np.prod(shape))
        draws = self._random.bit_generator.random_raw(size // 4 + 1).view(np.uint16)[:size]
        kept = draws.reshape(shape) >= int(self._dropout * 2**16)
        return kept.astype(f32) * f32(1 / (1 - self._dropout))

    def backward(self, dy: Floats) -> Floats:
        return dy * self._factors

    def store(self) -> None:
        pass


@kernel
def _cross_entropy(logits: Floats, labels: NDArray[np.int64], class_weights: Floats) -> float:
    """The weighted mean loss. The logits are replaced by their gradient."""
    count, classes = logits.shape
    loss = total_weight = 0.0
    for n in range(count):
        total_weight += class_weights[labels[n]]
    for n in range(count):
        label, largest, total = labels[n], logits[n, 0], f32(0)
        for c in range(classes):
            largest = max(largest, logits[n, c])
        margin = largest - logits[n, label]
        for c in range(classes):
            logits[n, c] = np.exp(logits[n, c] - largest)
            total += logits[n, c]
        share = class_weights[label] / total_weight
        loss += share * (margin + np.log(total))
        for c in range(classes):
            logits[n, c] = share * (logits[n, c] / total - (c == label))
    return loss


class FastLearner:
    """With `every_weight`, penalties also shrink the weights that can never reach the output."""

    def __init__(
        self, network: Network, class_weights: Tensor, seed: int, bfloat16: bool, every_weight: bool
    ) -> None:
        architecture = network.architecture
        self._network, self._class_weights = network, class_weights.numpy()
        self._optimizer = optimizer = Optimizer(architecture.optimizer, architecture.learning_rate)
        self._layers: list[Layer] = []
        self._idle: list[Parameter] = []
        size = network.shape.height, network.shape.width
        convolutions = (module for module in network.features if isinstance(module, nn.Conv2d))
        for convolution, spec in zip(convolutions, architecture.conv, strict=True):
            conv = Conv(convolution, spec, size, not self._layers, optimizer, bfloat16)
            self._layers.append(conv)
            size = conv.output_size
        steps, random = size[0], np.random.default_rng(seed)
        for module, layer in zip(network.hidden, architecture.fc, strict=True):
            l1, l2 = penalty_coefficients(layer)
            penalty = f32(l1), f32(l2)
            if isinstance(module, nn.Linear):
                self._layers.append(Dense(module, optimizer, penalty, bfloat16))
                steps = 1
            else:
                assert isinstance(module, nn.RNNBase)
                last = module is network.hidden[-1]
                self._layers.append(Recurrent(module, steps, last, optimizer, penalty, bfloat16))
                if every_weight and steps == 1 and penalty != NO_PENALTY:
                    # `store` overwrites the parts that do learn.
                    matrices = (p.detach().numpy() for p in module.parameters() if p.ndim > 1)
                    self._idle += [Parameter(values, optimizer, penalty) for values in matrices]
            if layer.activation == "relu" or layer.dropout:
                self._layers.append(Activation(layer, random))
        self._layers.append(Dense(network.output, optimizer, NO_PENALTY, bfloat16))
        self._no_gradient = np.zeros(max((p.values.size for p in self._idle), default=0), f32)

    @np.errstate(all="ignore")  # a diverging network shows in its loss
    def step(self, images: Tensor, labels: Tensor) -> float:
        gradient = self._forward(images, training=True)
        loss = _cross_entropy(gradient, labels.numpy(), self._class_weights)
        self._optimizer.step += 1
        for layer in reversed(self._layers):
            gradient = layer.backward(gradient)
        for parameter in self._idle:
            parameter.update(self._no_gradient[: parameter.values.size])
        return loss

    @np.errstate(all="ignore")
    def logits(self, images: Tensor) -> Tensor:
        return torch.from_numpy(self._forward(images, training=False))

    def network(self) -> Network:
        for layer in self._layers:
            layer.store()
        return self._network

    def _forward(self, images: Tensor, training: bool) -> Floats:
        x = np.ascontiguousarray(images.numpy().transpose(0, 2, 3, 1))
        for layer in self._layers:
            x = layer.forward(x, training)
        return x


def suits(architecture: Architecture) -> bool:
    """Without a pool a convolution's gradient is dense, and torch's kernels are the better ones."""
    return all(conv.pool > 1 for conv in architecture.conv)


def compile_kernels(bfloat16: bool) -> None:
    """Compile every kernel, or load it from the cache, so that no job stalls on it."""
    lstm = (HiddenLayer("lstm", 2, "linear", "none", 0),)
    for index, optimizer in enumerate(RULES):
        conv = (ConvLayer(LANES << index % 3, 1, "relu", 1),) * 2  # one of the three shapes of tile
        architecture = Architecture(conv, lstm, 1, optimizer, 1.0)
        network = Network.seeded(architecture, Shape(2, 2, 1, 2), torch.Generator())
        learner = FastLearner(network, torch.ones(2), 0, bfloat16, every_weight=False)
        learner.step(torch.zeros(1, 1, 2, 2), torch.zeros(1, dtype=torch.int64))
