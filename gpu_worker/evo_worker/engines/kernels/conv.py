"""A convolution with its ReLU and pool: its weights, and which kernels it calls."""

import numpy as np
from torch import nn

from evo_shared.protocol.architecture import ConvLayer
from evo_worker.engines.kernels import matmul
from evo_worker.engines.kernels.conv_dense import DenseGradients
from evo_worker.engines.kernels.conv_forward import convolve, rounded
from evo_worker.engines.kernels.conv_layout import Extent, Layout
from evo_worker.engines.kernels.conv_sparse import SparseGradients
from evo_worker.engines.kernels.jit import Floats, round_up, zeros
from evo_worker.engines.kernels.optimizers import Optimizer, Parameter
from evo_worker.engines.kernels.simd import LANES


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
        down, across = (Extent.of(length, layer.kernel, layer.pool) for length in size)
        self._layout = layout = Layout(down, across, module.in_channels, layer.filters)
        self.output_size = down.cells, across.cells
        self._first = first
        relu = (
            layer.activation == "relu" and not layer.norm
        )  # a norm comes first, and takes it over
        self._floor = np.float32(0 if relu else -np.inf)
        self._bfloat16 = bfloat16
        self._gradients = (
            DenseGradients(layout, bfloat16, has_bias=not layer.norm)
            if layer.norm or layer.pool == 1
            else SparseGradients(layout, bfloat16)
        )

        weights = module.weight.detach().numpy()
        self._stored_bias = None if module.bias is None else module.bias.detach().numpy()
        self._stored = weights.transpose(0, 2, 3, 1)[:, down.live, across.live]
        self._weights = Parameter(zeros(layer.filters, layout.filter_size), optimizer)
        layout.live(self._weights.values)[:] = self._stored
        self._packed = matmul.pack(self._weights.values, 1, self._bfloat16)
        self._bias = Parameter(zeros(round_up(layer.filters, LANES)), optimizer)
        if self._stored_bias is not None:
            self._bias.values[: layer.filters] = self._stored_bias

    def forward(self, x: Floats, training: bool) -> Floats:
        self._x = rounded(x, self._bfloat16)
        bias = self._bias.values
        y, self._winners = convolve(self._x, self._layout, self._packed, bias, self._floor)
        return y

    def backward(self, dy: Floats) -> Floats:
        weights, winners = self._weights.values, self._winners
        dweights, dbias, dx = self._gradients.of(self._x, weights, dy, winners, not self._first)
        self._weights.update(dweights)
        if self._stored_bias is not None:
            self._bias.update(dbias)
        matmul.pack_rows(weights, 0, len(weights), 1, self._packed)
        return dx

    def store(self) -> None:
        self._stored[:] = self._layout.live(self._weights.values)
        if self._stored_bias is not None:
            self._stored_bias[:] = self._bias.values[: self._layout.filters]
