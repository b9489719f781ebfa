"""Convolution, ReLU and max-pooling in one pass that writes only the pooled map.

A tile is one pixel of several images by several vectors of filters. All its rows meet the border
alike, so taps that see padding are skipped, as are the outputs that the pool drops.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from evo_worker.engines.kernels import simd
from evo_worker.engines.kernels.conv_layout import NO_WINNER, Layout
from evo_worker.engines.kernels.jit import Floats, empty, kernel
from evo_worker.engines.kernels.matmul import Packed
from evo_worker.engines.kernels.simd import LANES


def rounded(array: Floats, bfloat16: bool) -> NDArray[Any]:
    """An array as the kernels take their operands."""
    return torch.from_numpy(array).bfloat16().view(torch.int16).numpy() if bfloat16 else array


def convolve(
    x: NDArray[Any], layout: Layout, weights: Packed, bias: Floats, floor: np.float32
) -> tuple[Floats, NDArray[np.int16]]:
    """The pooled map of a rounded input, and its winners, whose filters fill whole vectors."""
    down, across, channels, filters = layout
    rows = x.reshape(*x.shape[:2], -1)
    if x.dtype == np.int16 and channels % 2:
        rows, inside = np.zeros((*rows.shape[:2], rows.shape[2] + 2), rows.dtype), rows
        rows[..., 1:-1] = inside
    shape = len(x), down.cells, across.cells, len(bias)
    y, winners = empty(*shape), empty(*shape, dtype=np.int16)
    sizes = tuple(down), tuple(across), *_tile_shape(len(weights))
    _convolve_and_pool(rows, channels, weights, layout.kernel_row, bias, floor, *sizes, y, winners)
    return np.ascontiguousarray(y[..., :filters]), winners


def _tile_shape(strips: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Rows and columns that fill the registers. Every published batch size is a multiple of 5."""
    most = 4 if LANES == 16 else 2
    columns = most if strips % most == 0 else min(strips, 2)
    return (0,) * (5 if columns == most else 10), (0,) * columns


@kernel
def _convolve_and_pool(
    x: NDArray[Any],
    channels: int,
    weights: Packed,
    kernel_row: int,
    bias: Floats,
    floor: np.float32,
    down: tuple[int, ...],
    across: tuple[int, ...],
    tile_rows: tuple[int, ...],
    tile_columns: tuple[int, ...],
    y: Floats,
    winners: NDArray[np.int16],
) -> None:
    """Fill `y` and each output's winning place in its window, or NO_WINNER if `floor` won.

    `x` is count, height, and a row's values. In bfloat16, a pair of values may start one before
    a row or end one after it, so an odd number of channels needs a zero at both ends.
    """
    count, height, row_size = x.shape
    _, pool_y, cells_y, _, taps_y, top = down
    width, pool_x, cells_x, _, taps_x, left = across
    margin = (row_size - width * channels) // 2
    per_word = 2 if x.dtype.kind == "i" else 1
    filters, last_strip = y.shape[3], len(weights) - 1
    no_rows = simd.spaced(tile_rows, 0, 0, 0)
    for strip in range(0, len(weights), len(tile_columns)):
        strips = simd.spaced(tile_columns, strip, last_strip, weights.shape[1] * LANES)
        columns = simd.spaced(tile_columns, strip, last_strip, LANES)
        for image in range(0, count, len(tile_rows)):
            images = simd.spaced(tile_rows, image, count - 1, height * row_size)
            rows = simd.spaced(tile_rows, image, count - 1, cells_y * cells_x * filters)
            for cell_y in range(cells_y):
                for cell_x in range(cells_x):
                    best = simd.full(rows, columns, floor)
                    winner = simd.full(rows, columns, np.float32(NO_WINNER))
                    for dy in range(pool_y):
                        y0 = cell_y * pool_y + dy - top
                        for dx in range(pool_x):
                            x0 = cell_x * pool_x + dx - left
                            start = max(0, -x0) * channels // per_word
                            stop = -(-min(taps_x, width - x0) * channels // per_word)
                            tile = simd.load(no_rows, columns, bias, 0)
                            for tap in range(max(0, -y0), min(taps_y, height - y0)):
                                pixel = (y0 + tap) * row_size + margin + x0 * channels
                                row = tap * (kernel_row // per_word)
                                for word in range(start, stop):
                                    at, weight = pixel + word * per_word, (row + word) * LANES
                                    tile = simd.multiply_add(
                                        tile, images, x, at, strips, weights, weight
                                    )
                            place = simd.full(rows, columns, np.float32(dy * pool_x + dx))
                            winner = simd.where_larger(tile, best, place, winner)
                            best = simd.where_larger(tile, best, tile, best)
                    at = (cell_y * cells_x + cell_x) * filters
                    simd.store(best, rows, columns, y, at)
                    simd.store(winner, rows, columns, winners, at)
