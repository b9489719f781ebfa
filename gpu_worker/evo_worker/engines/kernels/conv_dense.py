"""A convolution's gradients where most outputs have one: without a pool, or before a norm.

The input's gradient is the forward kernel with the weights turned round. The weights' gradient is
a product that sums over pixels and images, so both its operands are laid out with images inside.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evo_worker.engines.kernels import matmul, simd
from evo_worker.engines.kernels.conv_forward import convolve, rounded
from evo_worker.engines.kernels.conv_layout import NO_WINNER, Extent, Layout
from evo_worker.engines.kernels.jit import Floats, empty, kernel, round_up, zeros
from evo_worker.engines.kernels.simd import LANES

_SUMS = 16 if LANES == 16 else 8  # vectors in a tile
_RUN = 256  # steps of the sum that are taken at a time, so that their operands stay in the cache


class DenseGradients:
    def __init__(self, layout: Layout, bfloat16: bool, has_bias: bool) -> None:
        down, across, channels, filters = self._layout = layout
        self._bfloat16, self._filters = bfloat16, round_up(filters, LANES)
        self._has_bias = has_bias  # and then perhaps a ReLU, which the winners know of
        self._selects = has_bias or down.pool * across.pool > 1 or filters != self._filters
        self._turned = Layout(_turned(down), _turned(across), self._filters, channels)
        self._turned_weights = zeros(channels, self._turned.filter_size)
        self._columns = (0,) * min(self._filters // LANES, 2)
        self._rows = (0,) * (_SUMS // len(self._columns))
        self._count = 0

    def of(
        self, x: NDArray[Any], weights: Floats, dy: Floats, winners: NDArray[np.int16], inner: bool
    ) -> tuple[Floats, Floats, Floats]:
        """The gradients of the weights, any bias and, for an inner layer, the input."""
        if len(dy) != self._count:
            self._prepare(len(dy), x.dtype)
        spread = rounded(dy, self._bfloat16)
        if self._selects:
            _unpool(spread, winners, self._layout.down.pool, self._layout.across.pool, self._spread)
            spread = self._spread
        dbias = empty(0)
        if self._has_bias:
            dbias = (dy * (winners[..., : dy.shape[3]] != NO_WINNER)).sum((0, 1, 2))
        dx = self._of_input(weights, spread) if inner else empty(0)
        return self._of_weights(x, spread), dbias, dx

    def _of_input(self, weights: Floats, dy: NDArray[Any]) -> Floats:
        layout, turned = self._layout, self._turned
        live = turned.live(self._turned_weights)[..., : layout.filters]
        live[:] = layout.live(weights)[:, ::-1, ::-1].swapaxes(0, 3)
        packed = matmul.pack(self._turned_weights, 1, self._bfloat16)
        no_bias = zeros(round_up(layout.channels, LANES))
        return convolve(dy, turned, packed, no_bias, np.float32(-np.inf))[0]

    def _of_weights(self, x: NDArray[Any], dy: NDArray[Any]) -> Floats:
        down, across, channels, filters = layout = self._layout
        _images_inside(x, down.before, across.before, self._x)
        _images_inside(dy, 0, 0, self._dy)
        sums = zeros(self._offsets.size, self._filters)
        _correlate(self._x, self._dy, self._offsets, self._seen, self._rows, self._columns, sums)
        dweights = zeros(filters, layout.filter_size)
        taps = sums[: down.taps * across.taps * channels, :filters]
        layout.live(dweights)[:] = taps.T.reshape(filters, down.taps, across.taps, channels)
        return dweights

    def _prepare(self, count: int, operand: np.dtype[Any]) -> None:
        down, across, channels, _ = self._layout
        self._count = count
        groups, word = ((count + 1) // 2, np.int32) if self._bfloat16 else (count, np.float32)
        self._spread = zeros(count, down.size, across.size, self._filters, dtype=operand)
        self._x = zeros(down.padded, across.padded, groups, channels, dtype=word)
        self._dy = zeros(down.size, across.size, groups, self._filters, dtype=word)

        weights = down.taps * across.taps * channels
        tiles = np.arange(round_up(weights, len(self._rows))).reshape(-1, len(self._rows))
        y, x, c = np.unravel_index(tiles.clip(max=weights - 1), (down.taps, across.taps, channels))
        self._offsets = (y * across.padded + x) * groups * channels + c
        self._seen = np.stack([*_seen(down, y), *_seen(across, x)], axis=1)


def _turned(axis: Extent) -> Extent:
    return Extent(axis.size, 1, axis.size, 0, axis.taps, axis.taps - 1 - axis.before)


def _seen(axis: Extent, taps: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """From which output and up to which each tile's taps see more than padding."""
    stop = axis.size + axis.before - taps.min(1)
    return (axis.before - taps.max(1)).clip(min=0), stop.clip(max=axis.cells * axis.pool)


@kernel
def _unpool(
    dy: NDArray[Any], winners: NDArray[np.int16], pool_y: int, pool_x: int, out: NDArray[Any]
) -> None:
    count, cells_y, cells_x, filters = dy.shape
    for n in range(count):
        for y in range(cells_y * pool_y):
            row, within = divmod(y, pool_y)
            for cell in range(cells_x):
                gradients, places = dy[n, row, cell], winners[n, row, cell]
                for x in range(pool_x):
                    pixel, place = out[n, y, cell * pool_x + x], np.int16(within * pool_x + x)
                    for f in range(filters):
                        pixel[f] = gradients[f] * (places[f] == place)


@kernel
def _images_inside(images: NDArray[Any], top: int, left: int, out: NDArray[Any]) -> None:
    """To height, width, images, channels. In bfloat16, a word holds two images' values."""
    count, height, width, channels = images.shape
    for y in range(height):
        for group in range(out.shape[2]):
            for x in range(width):
                pixel = out[top + y, left + x, group]
                if images.dtype.kind == "i":
                    low, high = images[2 * group, y, x], images[min(2 * group + 1, count - 1), y, x]
                    shift = np.int32(65536 * (2 * group + 1 < count))
                    for c in range(channels):
                        pixel[c] = np.uint16(low[c]) | np.int32(high[c] * shift)
                else:
                    for c in range(channels):
                        pixel[c] = images[group, y, x, c]


@kernel
def _correlate(
    x: NDArray[Any],
    dy: NDArray[Any],
    offsets: NDArray[np.int64],
    seen: NDArray[np.int64],
    tile_rows: tuple[int, ...],
    tile_columns: tuple[int, ...],
    sums: Floats,
) -> None:
    """Add to `sums`, weights by filters. `offsets` says where each weight's first input lies."""
    height, width, groups, filters = dy.shape
    channels, strips = x.shape[3], filters // LANES
    for y in range(height):
        x_row, dy_row = y * x.shape[1] * groups * channels, y * width * groups * filters
        for run in range(0, width * groups, _RUN):
            for strip in range(0, strips, len(tile_columns)):
                columns = simd.spaced(tile_columns, strip, strips - 1, LANES)
                for index in range(len(offsets)):
                    if not seen[index, 0] <= y < seen[index, 1]:
                        continue
                    inputs = simd.as_tuple(offsets[index], len(tile_rows))
                    rows = simd.spaced(tile_rows, index * len(tile_rows), len(sums), filters)
                    tile = simd.load(rows, columns, sums, 0)
                    start, stop = seen[index, 2] * groups, seen[index, 3] * groups
                    for step in range(max(start, run), min(stop, run + _RUN)):
                        at, dy_at = x_row + step * channels, dy_row + step * filters
                        tile = simd.multiply_add(tile, inputs, x, at, columns, dy, dy_at)
                    simd.store(tile, rows, columns, sums, 0)
