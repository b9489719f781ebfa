"""A convolution with its ReLU and pool: the layout of its weights, and the calls of its kernels."""

import numpy as np
import torch
from torch import nn

from evo_shared.architecture import ConvLayer
from evo_worker.fast import conv_backward, matmul
from evo_worker.fast.conv_backward import CHUNK, Lists
from evo_worker.fast.conv_forward import Axis, convolve_and_pool, tile_shape
from evo_worker.fast.jit import Floats, empty, round_up, zeros
from evo_worker.fast.optimizers import Optimizer, Parameter
from evo_worker.fast.simd import LANES

# The backward pass takes as many images at a time as keep its work in the second-level cache.
_BLOCK_FLOATS, _BLOCK_OUTPUTS = 1 << 17, 1 << 15


class Conv:
    """Takes and gives count, height, width, channels.

    A filter is a row of weights. It holds the live taps, with each row of the kernel padded to whole
    vectors and the whole padded to whole chunks. The padding stays zero.
    """

    def __init__(
        self,
        module: nn.Conv2d,
        layer: ConvLayer,
        size: tuple[int, int],
        first: bool,
        optimizer: Optimizer,
        bfloat16: bool,
    ) -> None:
        down, across = self._axes = tuple(Axis.of(n, layer.kernel, layer.pool) for n in size)
        self.output_size = down.cells, across.cells
        filters, channels = module.out_channels, module.in_channels
        self._first = first
        self._bfloat16 = bfloat16 and channels % 2 == 0  # a word holds two channels
        self._floor = np.float32(0 if layer.activation == "relu" else -np.inf)

        self._stored = (
            module.weight.detach()
            .numpy()
            .transpose(0, 2, 3, 1)[
                :,
                down.first_tap : down.first_tap + down.taps,
                across.first_tap : across.first_tap + across.taps,
            ]
        )
        run = across.taps * channels
        self._kernel_row = round_up(run, LANES)
        used = down.taps * self._kernel_row
        chunked = round_up(used, CHUNK * LANES)
        weights = zeros(filters, chunked + LANES)  # a line more spreads rows over the cache's sets
        live = weights[:, :used].reshape(filters, down.taps, -1)[:, :, :run]
        self._live = live.reshape(self._stored.shape, copy=False)
        self._live[:] = 1
        self._is_live = weights[0].copy()
        self._live[:] = self._stored
        self._weights = Parameter(weights, optimizer)
        self._packed = matmul.pack(weights, 1, self._bfloat16)
        assert module.bias is not None
        self._stored_bias = module.bias.detach().numpy()
        self._bias = Parameter(zeros(round_up(filters, LANES)), optimizer)
        self._bias.values[:filters] = self._stored_bias

        # The backward pass works on a zero-padded copy of a block of images.
        height, width = (max(a.cells * a.pool + a.taps - 1, a.before + a.size) for a in self._axes)
        cells = down.cells * across.cells
        touched = down.size * across.size * min(channels, CHUNK * LANES)
        self._block = max(1, min(_BLOCK_FLOATS // touched, _BLOCK_OUTPUTS // (cells * filters)))
        self._block = min(self._block, 200)
        shape = self._block, height, width, channels
        # Vectors that overhang a row of the kernel may overhang the last image too.
        self._padded, self._dpadded = (zeros(np.prod(shape) + LANES) for _ in range(2))
        inside = np.s_[:, down.before :, across.before :]
        self._inside, self._dinside = (
            flat[:-LANES].reshape(shape)[inside][:, : down.size, : across.size]
            for flat in (self._padded, self._dpadded)
        )
        pixels = np.arange(np.prod(shape), step=channels).reshape(shape[:3])
        windows = pixels[:, : down.cells * down.pool, : across.cells * across.pool].reshape(
            self._block, down.cells, down.pool, across.cells, across.pool
        )
        self._patches = windows.swapaxes(2, 3).reshape(self._block * cells, -1).copy()
        self._filters = np.arange(filters) * weights.shape[1]
        self._filter_chunks = np.arange(0, chunked, LANES).reshape(-1, CHUNK)
        tap, within = np.divmod(self._filter_chunks, self._kernel_row)
        self._patch_chunks = np.where(tap < down.taps, tap * width * channels + within, 0)
        self._by_filter = Lists.empty(filters, len(self._patches))
        self._by_patch = Lists.empty(0 if first else self._patches.size, filters)

    def forward(self, x: Floats, training: bool) -> Floats:
        self._x = x
        words, kernel_row = x, self._kernel_row
        if self._bfloat16:
            words, kernel_row = (
                torch.from_numpy(x).bfloat16().view(torch.int32).numpy(),
                kernel_row // 2,
            )
        shape = len(x), *self.output_size, len(self._bias.values)
        y, self._winners = empty(*shape), empty(*shape, dtype=np.int16)
        convolve_and_pool(
            words,
            self._packed,
            kernel_row,
            self._bias.values,
            self._floor,
            *map(tuple, self._axes),
            *tile_shape(len(self._packed)),
            y,
            self._winners,
        )
        return np.ascontiguousarray(y[..., : len(self._filters)])

    def backward(self, dy: Floats) -> Floats:
        weights = self._weights.values
        dweights, dbias = zeros(*weights.shape), np.zeros_like(self._bias.values)
        dx = self._x if self._first else empty(*self._x.shape)
        for start in range(0, len(dy), self._block):
            block = slice(start, start + self._block)
            count = len(dy[block])
            gradients = dy[block].reshape(-1, len(weights))
            winners = self._winners[block].reshape(len(gradients), -1)
            patches = self._patches[: len(gradients)]
            self._inside[:count] = self._x[block]
            conv_backward.list_by_filter(gradients, winners, patches, *self._by_filter, dbias)
            conv_backward.add_sums(
                *self._by_filter,
                *(self._padded, self._patch_chunks),
                *(dweights, self._filters, self._filter_chunks),
            )
            if self._first:
                continue
            self._dinside[:count] = 0
            conv_backward.list_by_patch(
                gradients, winners, patches.shape[1], weights.shape[1], *self._by_patch
            )
            conv_backward.add_sums(
                *self._by_patch,
                *(weights, self._filter_chunks),
                *(self._dpadded, patches.ravel(), self._patch_chunks),
            )
            dx[block] = self._dinside[:count]
        dweights *= self._is_live
        self._weights.update(dweights)
        self._bias.update(dbias)
        matmul.pack_rows(weights, 0, len(weights), 1, self._packed)
        return dx

    def store(self) -> None:
        self._stored[:] = self._live
        self._stored_bias[:] = self._bias.values[: len(self._stored_bias)]
