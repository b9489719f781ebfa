"""A convolution's gradients, from the few outputs that won their pool and passed the ReLU.

Both gradients are sums of scaled vectors over lists of those outputs. A filter's gradient sums the
input patches at which it won. A patch's gradient sums the filters that won at it.
"""

from typing import NamedTuple

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple
from numpy.typing import NDArray

from evo_worker.fast import simd
from evo_worker.fast.conv_forward import NO_WINNER
from evo_worker.fast.jit import Floats, empty, kernel

Offsets = NDArray[np.int64]

CHUNK = 8  # vectors summed at a time: enough to hide the latency of a multiply-add
_ONE_ROW = (0,)


class Lists(NamedTuple):
    """For each target, the offsets of its sources and the factor of each."""

    lengths: NDArray[np.uint32]
    sources: NDArray[np.int32]
    factors: Floats

    @classmethod
    def empty(cls, targets: int, longest: int) -> "Lists":
        shape = targets, longest | 1  # an odd stride spreads the lists over the cache's sets
        return cls(np.empty(targets, np.uint32), empty(*shape, dtype=np.int32), empty(*shape))


@kernel
def list_by_filter(
    dy: Floats,
    winners: NDArray[np.int16],
    patches: Offsets,
    lengths: NDArray[np.uint32],
    sources: NDArray[np.int32],
    factors: Floats,
    dbias: Floats,
) -> None:
    """`dy` and `winners` are cells by filters, and `patches` is cells by places in the window."""
    cells, filters = dy.shape
    for f in range(filters):
        lengths[f] = 0
    for cell in range(cells):
        for f in range(filters):
            dbias[f] += dy[cell, f] if winners[cell, f] != NO_WINNER else np.float32(0)
        for f in range(filters):
            # Writing first and counting after spares a branch that cannot be predicted.
            place, length = winners[cell, f], lengths[f]
            sources[f, length] = patches[cell, np.uint16(max(place, 0))]
            factors[f, length] = dy[cell, f]
            lengths[f] = length + (place != NO_WINNER)


@kernel
def list_by_patch(
    dy: Floats,
    winners: NDArray[np.int16],
    places: int,
    filter_size: int,
    lengths: NDArray[np.uint32],
    sources: NDArray[np.int32],
    factors: Floats,
) -> None:
    cells, filters = dy.shape
    for patch in range(cells * places):
        lengths[patch] = 0
    for cell in range(cells):
        for f in range(filters):
            place = winners[cell, f]
            patch = np.uint64(cell * places + max(place, 0))
            length = lengths[patch]
            sources[patch, length] = f * filter_size
            factors[patch, length] = dy[cell, f]
            lengths[patch] = length + (place != NO_WINNER)


@kernel
def add_sums(
    lengths: NDArray[np.uint32],
    sources: NDArray[np.int32],
    factors: Floats,
    source: Floats,
    source_chunks: Offsets,
    target: Floats,
    targets: Offsets,
    target_chunks: Offsets,
) -> None:
    """Add each list's weighted sum to its target. Chunks say where the vectors of each side lie."""
    for chunk in range(len(source_chunks)):
        read = to_fixed_tuple(source_chunks[chunk], CHUNK)
        write = to_fixed_tuple(target_chunks[chunk], CHUNK)
        for index in range(len(targets)):
            if lengths[index]:
                tile = simd.full(_ONE_ROW, read, np.float32(0))
                first = index * factors.shape[1]
                for i in range(lengths[index]):
                    at = np.int64(sources[index, i])
                    tile = simd.multiply_add(tile, _ONE_ROW, factors, first + i, read, source, at)
                simd.add_to(tile, write, target, targets[index])
