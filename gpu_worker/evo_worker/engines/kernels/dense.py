"""Dense layers, and the weight matrix that recurrent layers use too."""

import numpy as np
from torch import nn

from evo_worker.engines.kernels import matmul
from evo_worker.engines.kernels.jit import Floats, empty, round_up, zeros
from evo_worker.engines.kernels.optimizers import Optimizer, Parameter, Penalty
from evo_worker.engines.kernels.simd import LANES

_BLOCK_WEIGHTS = 1 << 15


class Matrix:
    """Weights, outputs by inputs, kept packed for the forward and the backward product."""

    def __init__(
        self, weights: Floats, optimizer: Optimizer, penalty: Penalty, bfloat16: bool
    ) -> None:
        self._outputs, self._inputs = weights.shape
        padded = zeros(self._outputs, round_up(self._inputs, LANES))
        self.values = padded[:, : self._inputs]
        self.values[:] = weights
        self._parameter = Parameter(padded, optimizer, penalty)
        self._bfloat16 = bfloat16
        self._forward = matmul.pack(padded, 1, bfloat16)
        self._backward = matmul.pack(padded, 0, bfloat16)

    def forward(self, x: Floats) -> Floats:
        left = matmul.pack(x, 1, self._bfloat16)
        return matmul.multiply(left, self._forward, len(x), self._inputs, self._outputs)

    def backward(self, dy: Floats) -> Floats:
        left = matmul.pack(dy, 1, self._bfloat16)
        return matmul.multiply(left, self._backward, len(dy), self._outputs, self._inputs)

    def learn(self, x: Floats, dy: Floats) -> None:
        """Gradient, update and packing go block by block, so each weight is fetched only once."""
        weights = self._parameter.values
        width = weights.shape[1]
        left, right = matmul.pack(dy, 0, self._bfloat16), matmul.pack(x, 0, self._bfloat16)
        block = empty(round_up(_BLOCK_WEIGHTS // width + 1, LANES), width)
        for start in range(0, self._outputs, len(block)):
            gradient = block[: self._outputs - start]
            matmul.multiply_into(gradient, left[start // LANES :], right, len(x))
            self._parameter.update(gradient, start * width)
            matmul.pack_rows(weights, start, start + len(gradient), 1, self._forward)
            matmul.pack_rows(weights, start, start + len(gradient), 0, self._backward)


class Dense:
    def __init__(
        self, module: nn.Linear, optimizer: Optimizer, penalty: Penalty, bfloat16: bool
    ) -> None:
        self._stored = module.weight.detach().numpy()
        self._matrix = Matrix(self._stored, optimizer, penalty, bfloat16)
        self._bias = Parameter(module.bias.detach().numpy(), optimizer)

    def forward(self, x: Floats, training: bool) -> Floats:
        self._x = x
        y = self._matrix.forward(x.reshape(len(x), -1))
        y += self._bias.values
        return y

    def backward(self, dy: Floats) -> Floats:
        dx = self._matrix.backward(dy)
        self._matrix.learn(self._x.reshape(len(dy), -1), dy)
        self._bias.update(dy.sum(0))
        return dx.reshape(self._x.shape)

    def store(self) -> None:
        np.copyto(self._stored, self._matrix.values)
