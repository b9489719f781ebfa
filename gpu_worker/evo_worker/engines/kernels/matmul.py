"""Matrix products on packed operands, with float32 sums.

A packed matrix is cut into strips of LANES: its axes are strip, depth and lane, where the depth
is the axis that the product sums over. In bfloat16, a word holds two steps of depth.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evo_worker.engines.kernels import simd
from evo_worker.engines.kernels.jit import Floats, empty, helper, kernel, round_up
from evo_worker.engines.kernels.simd import LANES

Packed = NDArray[Any]

_ROWS = (0, 1, 2, 3)
_COLUMNS = (0,) * (4 if LANES == 16 else 3)  # as many sums as the registers hold
_DEPTH = 128  # keeps the right operand's part in the first-level cache


@helper
def _words(depth: int, packed: Packed) -> int:
    return (depth + 1) // 2 if packed.dtype.kind == "i" else depth


def pack(matrix: Floats, depth_axis: int, bfloat16: bool) -> Packed:
    depth, width = (round_up(matrix.shape[axis], LANES) for axis in (depth_axis, 1 - depth_axis))
    words, dtype = (depth // 2, np.int32) if bfloat16 else (depth, np.float32)
    packed = empty(width // LANES, words, LANES, dtype=dtype)
    pack_rows(matrix, 0, len(matrix), depth_axis, packed)
    return packed


@kernel
def pack_rows(matrix: Floats, start: int, stop: int, depth_axis: int, packed: Packed) -> None:
    """Bring some rows of a matrix into its packed form. `start` is a multiple of LANES."""
    height, width = matrix.shape
    strip = packed.shape[1] * LANES
    words = _words(LANES, packed)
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
    multiply_into(out, left, right, depth)
    return out if out.shape[1] == width else out[:, :width].copy()


@kernel
def multiply_into(out: Floats, left: Packed, right: Packed, depth: int) -> None:
    words = _words(depth, left)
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
