"""Matrix products on packed operands, with float32 sums.

A packed matrix is cut into strips of LANES: its axes are strip, depth and lane, where the depth
is the axis that the product sums over. In bfloat16, a word holds two steps of depth.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evo_worker.fast import simd
from evo_worker.fast.jit import Floats, empty, kernel, round_up
from evo_worker.fast.simd import LANES

Packed = NDArray[Any]

_ROWS = (0, 1, 2, 3)
_COLUMNS = (0,) * (4 if LANES == 16 else 3)  # as many sums as the registers hold
_DEPTH = 128  # keeps the right operand's part in the first-level cache


def empty_packed(width: int, depth: int, bfloat16: bool) -> Packed:
    strips, depth = round_up(width, LANES) // LANES, round_up(depth, LANES)
    if bfloat16:
        return empty(strips, depth // 2, LANES, dtype=np.int32)
    return empty(strips, depth, LANES)


def pack(matrix: Floats, depth_axis: int, bfloat16: bool) -> Packed:
    packed = empty_packed(matrix.shape[1 - depth_axis], matrix.shape[depth_axis], bfloat16)
    pack_rows(matrix, 0, len(matrix), depth_axis, packed)
    return packed


@kernel
def pack_rows(matrix: Floats, start: int, stop: int, depth_axis: int, packed: Packed) -> None:
    """Bring some rows of a matrix into its packed form. `start` is a multiple of LANES."""
    height, width = matrix.shape
    strip = packed.shape[1] * LANES
    words = packed.shape[1] * LANES // (-(-matrix.shape[depth_axis] // LANES) * LANES)
    for row in range(start, stop, LANES):
        for column in range(0, width, LANES):
            at = row * width + column
            square = simd.load_square(matrix, at, width, height - row, width - column)
            if depth_axis == 0:
                simd.store_square(square, packed, column // LANES * strip + row * words)
            else:
                at = row // LANES * strip + column * words
                simd.store_square(simd.transpose(square), packed, at)


def multiply(left: Packed, right: Packed, height: int, depth: int, width: int) -> Floats:
    out = empty(height, len(right) * LANES)
    multiply_into(out, left, right, depth if left.dtype == np.float32 else (depth + 1) // 2)
    return out if out.shape[1] == width else out[:, :width].copy()


@kernel
def multiply_into(out: Floats, left: Packed, right: Packed, words: int) -> None:
    height, width = out.shape
    strip, last_strip = left.shape[1] * LANES, len(right) - 1
    for first_strip in range(0, len(right), len(_COLUMNS)):
        strips = simd.spaced(_COLUMNS, first_strip, last_strip, strip)
        columns = simd.spaced(_COLUMNS, first_strip, last_strip, LANES)
        for start in range(0, words, _DEPTH):
            for row in range(0, height, len(_ROWS)):
                rows = simd.spaced(_ROWS, row, height - 1, width)
                if start == 0:
                    tile = simd.full(rows, columns, np.float32(0))
                else:
                    tile = simd.load(rows, columns, out, 0)
                lane = row // LANES * strip + row % LANES
                for word in range(start, min(start + _DEPTH, words)):
                    at = word * LANES
                    tile = simd.multiply_add(tile, _ROWS, left, lane + at, strips, right, at)
                simd.store(tile, rows, columns, out, 0)
