"""A convolution with its ReLU and pool: its weights, and which kernels it calls."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from evo_shared.architecture import ConvLayer
from evo_worker.fast import matmul
from evo_worker.fast.conv_backward import SparseGradients
from evo_worker.fast.conv_forward import convolve_and_pool, tile_shape
from evo_worker.fast.conv_layout import Axis, Layout
from evo_worker.fast.jit import Floats, empty, round_up, zeros
from evo_worker.fast.optimizers import Optimizer, Parameter
from evo_worker.fast.simd import LANES


class Conv:
    """Takes and gives count, height, width, channels."""

    def __init__(
        self,
        module: nn.Conv2d,
        layer: ConvLayer,
        size: tuple[int, int],
        first: bool,
        optimizer: Optimizer,
        bfloat16: bool,
    ) -> None:
        down, across = (Axis.of(length, layer.kernel, layer.pool) for length in size)
        self._layout = layout = Layout(down, across, module.in_channels, layer.filters)
        self.output_size = down.cells, across.cells
        self._first = first
        self._floor = np.float32(0 if layer.activation == "relu" else -np.inf)
        self._bfloat16 = bfloat16
        self._gradients = SparseGradients(layout, bfloat16)

        weights, self._stored_bias = (p.detach().numpy() for p in module.parameters())
        self._stored = weights.transpose(0, 2, 3, 1)[:, down.live, across.live]
        self._weights = Parameter(zeros(layer.filters, layout.filter_size), optimizer)
        layout.live(self._weights.values)[:] = self._stored
        self._packed = matmul.pack(self._weights.values, 1, self._bfloat16)
        self._bias = Parameter(zeros(round_up(layer.filters, LANES)), optimizer)
        self._bias.values[: layer.filters] = self._stored_bias

    def forward(self, x: Floats, training: bool) -> Floats:
        layout, self._x = self._layout, self._rounded(x)
        rows = self._x.reshape(*x.shape[:2], -1)
        if self._bfloat16 and layout.channels % 2:
            rows, inside = np.zeros((*rows.shape[:2], rows.shape[2] + 2), rows.dtype), rows
            rows[..., 1:-1] = inside
        shape = len(x), *self.output_size, len(self._bias.values)
        y, self._winners = empty(*shape), empty(*shape, dtype=np.int16)
        convolve_and_pool(
            rows,
            layout.channels,
            self._packed,
            layout.kernel_row,
            self._bias.values,
            self._floor,
            tuple(layout.down),
            tuple(layout.across),
            *tile_shape(len(self._packed)),
            y,
            self._winners,
        )
        return np.ascontiguousarray(y[..., : layout.filters])

    def backward(self, dy: Floats) -> Floats:
        weights, dx = self._weights.values, empty(0)
        if not self._first:
            dx = self._gradients.of_input(self._rounded(weights), dy, self._winners)
        dweights, dbias = self._gradients.of_weights(self._x, dy, self._winners)
        self._weights.update(dweights)
        self._bias.update(dbias)
        matmul.pack_rows(weights, 0, len(weights), 1, self._packed)
        return dx

    def store(self) -> None:
        self._stored[:] = self._layout.live(self._weights.values)
        self._stored_bias[:] = self._bias.values[: self._layout.filters]

    def _rounded(self, array: Floats) -> NDArray[Any]:
        if self._bfloat16:
            return torch.from_numpy(array).bfloat16().view(torch.int16).numpy()
        return array
