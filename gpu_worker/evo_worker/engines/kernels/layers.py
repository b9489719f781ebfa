"""What a layer offers, and the layers that need no kernel."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np
import torch
from numpy import float32 as f32
from torch import nn

from evo_shared.protocol.architecture import HiddenLayer
from evo_worker.engines.kernels.jit import Floats
from evo_worker.engines.kernels.optimizers import NO_PENALTY, Optimizer, Parameter, Penalty


class Layer(Protocol):
    def forward(self, x: Floats, training: bool) -> Floats: ...

    def backward(self, dy: Floats) -> Floats:
        """Update the layer's weights, and return the gradient of its last input."""

    def store(self) -> None:
        """Write the weights back into the Network."""


class Chain:
    def __init__(self, layers: Iterable[Layer], residual: bool = False) -> None:
        self._layers, self._residual = list(layers), residual

    def forward(self, x: Floats, training: bool) -> Floats:
        y = x
        for layer in self._layers:
            y = layer.forward(y, training)
        return np.add(y, x, out=y) if self._residual else y

    def backward(self, dy: Floats) -> Floats:
        dx = dy
        for layer in reversed(self._layers):
            dx = layer.backward(dx)
        return np.add(dx, dy, out=dx) if self._residual else dx

    def store(self) -> None:
        for layer in self._layers:
            layer.store()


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


class GlobalPool:
    def forward(self, x: Floats, training: bool) -> Floats:
        self._shape = x.shape
        means: Floats = x.mean((1, 2), keepdims=True)
        return means

    def backward(self, dy: Floats) -> Floats:
        return np.broadcast_to(dy / (self._shape[1] * self._shape[2]), self._shape).copy()

    def store(self) -> None:
        pass


class AutogradCell:
    """A recurrent layer that torch runs. It takes and gives what `Recurrent` does."""

    def __init__(
        self, module: nn.RNNBase, last_only: bool, optimizer: Optimizer, penalty: Penalty
    ) -> None:
        self._module, self._kept = module, -1 if last_only else slice(None)
        self._weights = list(module.parameters())
        self._parameters = [
            Parameter(
                weight.detach().numpy(), optimizer, penalty if weight.ndim > 1 else NO_PENALTY
            )
            for weight in self._weights
        ]

    def forward(self, x: Floats, training: bool) -> Floats:
        self._x = torch.from_numpy(x).requires_grad_()
        self._y = self._module(self._x.view(len(x), -1, self._module.input_size))[0][:, self._kept]
        return np.array(self._y.detach().numpy(), order="C")

    def backward(self, dy: Floats) -> Floats:
        inputs = self._x, *self._weights
        dx, *gradients = torch.autograd.grad(self._y, inputs, torch.from_numpy(dy))
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.update(gradient.numpy())
        return dx.contiguous().numpy()

    def store(self) -> None:
        pass
