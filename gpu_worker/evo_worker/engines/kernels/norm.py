"""Batch normalisation with its ReLU, in two passes each way.

The kernels see a map's row as one long vector, so whatever belongs to a channel is repeated along
it. That keeps their inner loops long however few the channels are.
"""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray
from torch import nn

from evo_worker.engines.kernels.jit import Floats, empty, kernel
from evo_worker.engines.kernels.optimizers import Optimizer, Parameter
from evo_worker.models.cnn import NORM_MOMENTUM

Doubles = NDArray[np.float64]


class Norm:
    """Takes and gives count, height, width, channels."""

    def __init__(self, module: nn.BatchNorm2d, relu: bool, optimizer: Optimizer) -> None:
        self._floor, self._eps = f32(0 if relu else -np.inf), module.eps
        gain, bias, self._running_mean, self._running_variance, self._batches = (
            value.numpy() for value in module.state_dict().values()
        )
        self._gain, self._bias = Parameter(gain, optimizer), Parameter(bias, optimizer)

    def forward(self, x: Floats, training: bool) -> Floats:
        self._x = x
        self._mean, variance = self._running_mean, self._running_variance
        if training:
            sums = np.zeros((2, x[0, 0].size), f32)
            _add_moments(_rows(x), sums)
            self._mean, squares = self._by_channel(sums) / self._values
            variance = np.maximum(squares - self._mean**2, 0)
            unbiased = variance * self._values / max(self._values - 1, 1)
            self._running_mean += NORM_MOMENTUM * (self._mean - self._running_mean)
            self._running_variance += NORM_MOMENTUM * (unbiased - self._running_variance)
            self._batches += 1
        self._unit = (variance + self._eps) ** -0.5
        self._scale = self._gain.values * self._unit
        self._line = self._along_row(self._scale, self._bias.values - self._mean * self._scale)
        y = empty(*x.shape)
        _apply(_rows(x), self._line, self._floor, _rows(y))
        return y

    def backward(self, dy: Floats) -> Floats:
        x, sums = _rows(self._x), np.zeros_like(self._line)
        _add_gradient_moments(x, _rows(dy), self._line, self._floor, sums)
        dbias, with_x = self._by_channel(sums)
        dgain = (with_x - self._mean * dbias) * self._unit
        # What reaches an input through the batch's mean and variance is a line in that input.
        slope = -self._scale * self._unit * dgain / self._values
        through = self._along_row(slope, -self._scale * dbias / self._values - slope * self._mean)
        _to_gradient(x, _rows(dy), self._line, self._floor, through)
        self._gain.update(dgain.astype(f32))
        self._bias.update(dbias.astype(f32))
        return self._x

    def store(self) -> None:
        pass

    @property
    def _values(self) -> int:
        return self._x.size // len(self._mean)

    def _by_channel(self, sums: Floats) -> Doubles:
        totals: Doubles = sums.reshape(2, -1, self._x.shape[3]).sum(1, dtype=np.float64)
        return totals

    def _along_row(self, slope: Doubles, offset: Doubles) -> Floats:
        return np.array([[slope], [offset]], f32).repeat(self._x.shape[2], 1).reshape(2, -1)


def _rows(maps: Floats) -> Floats:
    return maps.reshape(-1, maps[0, 0].size)


@kernel
def _add_moments(x: Floats, sums: Floats) -> None:
    for row in range(len(x)):
        for i in range(x.shape[1]):
            value = x[row, i]
            sums[0, i] += value
            sums[1, i] += value * value


@kernel
def _apply(x: Floats, line: Floats, floor: f32, y: Floats) -> None:
    for row in range(len(x)):
        for i in range(x.shape[1]):
            value = x[row, i] * line[0, i] + line[1, i]
            y[row, i] = floor if value < floor else value


@kernel
def _add_gradient_moments(x: Floats, dy: Floats, line: Floats, floor: f32, sums: Floats) -> None:
    for row in range(len(x)):
        for i in range(x.shape[1]):
            value, gradient = x[row, i], dy[row, i]
            passed = gradient if value * line[0, i] + line[1, i] > floor else f32(0)
            sums[0, i] += passed
            sums[1, i] += passed * value


@kernel
def _to_gradient(x: Floats, dy: Floats, line: Floats, floor: f32, through: Floats) -> None:
    """Replace the inputs by their gradients."""
    for row in range(len(x)):
        for i in range(x.shape[1]):
            value, gradient = x[row, i], dy[row, i]
            passed = gradient if value * line[0, i] + line[1, i] > floor else f32(0)
            x[row, i] = passed * line[0, i] + value * through[0, i] + through[1, i]
