"""A neuron's mean squared error on some rows, as a function of its weights and thresholds."""

import math

import numpy as np
from numpy.typing import NDArray

from evo_lab.dendritic import kernels
from evo_lab.dendritic.neuron import Numbers
from evo_lab.dendritic.settings import Hyperparameters
from evo_optim.algorithms.base import Losses, Points

_VECTOR_ROWS = 16  # what one pass of a vectorised loop takes
_BLOCK_ROWS = 512


class Objective:
    """A point is all weights, then all thresholds, branch by branch (Eq. 2)."""

    def __init__(
        self,
        hyper: Hyperparameters,
        inputs: Numbers,
        targets: Numbers,
        weights: Numbers | None = None,
    ) -> None:
        rows, columns = inputs.shape
        self.shape = (2, hyper.branches, columns)
        self.size = math.prod(self.shape)
        blocks = math.ceil(rows / _BLOCK_ROWS)
        width = math.ceil(rows / blocks / _VECTOR_ROWS) * _VECTOR_ROWS

        def blocked(values: Numbers) -> NDArray[np.float32]:
            """The rows that fill the last block have no share in the loss."""
            padded = np.zeros((blocks * width, *values.shape[1:]), np.float32)
            padded[:rows] = values
            return np.moveaxis(padded.reshape(blocks, width, *values.shape[1:]), 1, -1).copy()

        weights = np.ones(rows) if weights is None else weights
        self._rows = blocked(inputs), blocked(targets), blocked(weights / weights.mean())
        self._count = rows
        k, k_s, theta_s = hyper.steepness, hyper.soma_steepness, hyper.soma_threshold
        self._constants = float(k), float(k_s), float(theta_s)
        self._scratch = np.empty((hyper.branches, width), np.float32), np.empty(width, np.float32)

    def __call__(self, points: Points) -> Losses:
        neurons = np.ascontiguousarray(points, np.float32).reshape(-1, *self.shape)
        losses = np.zeros(len(neurons))
        kernels.squared_errors(*self._rows, neurons, self._constants, *self._scratch, losses)
        return np.divide(losses, self._count)

    def with_gradient(self, point: Points) -> tuple[float, Points]:
        neuron, gradient = point.astype(np.float32).reshape(self.shape), np.zeros(self.shape)
        loss = kernels.add_gradient(*self._rows, neuron, self._constants, *self._scratch, gradient)
        return loss / self._count, gradient.ravel() / self._count
