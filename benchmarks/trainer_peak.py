"""Print this core's peak FLOP/s: nothing but multiply-adds in registers, in bfloat16 if native."""

import timeit

import numba
import numpy as np

from evo_worker.engines.kernels import simd
from evo_worker.engines.kernels.jit import Floats, zeros
from evo_worker.engines.kernels.matmul import Packed

ROWS = tuple(range(20 if simd.LANES == 16 else 12))
ROUNDS = 10**7


@numba.njit
def spin(operands: Packed, sums: Floats) -> None:
    rows = simd.spaced(ROWS, 0, len(ROWS), simd.LANES)
    same = simd.spaced(ROWS, 0, 0, 0)
    tile = simd.load(rows, (0,), sums, 0)
    for _ in range(ROUNDS):
        tile = simd.multiply_add(tile, same, operands, 0, (0,), operands, 0)
    simd.store(tile, rows, (0,), sums, 0)


if __name__ == "__main__":
    operands = zeros(simd.LANES, dtype=np.int32 if simd.BFLOAT16 else np.float32)
    sums = zeros(len(ROWS), simd.LANES)
    seconds = min(timeit.repeat(lambda: spin(operands, sums), number=1, repeat=10))
    print((4 if simd.BFLOAT16 else 2) * sums.size * ROUNDS / seconds)
