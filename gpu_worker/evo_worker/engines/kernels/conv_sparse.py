"""A convolution's gradients, from the few outputs that won their pool and passed the ReLU.

Both gradients are sums of scaled vectors over lists of those outputs. A filter's gradient sums the
input patches at which it won. A patch's gradient sums the filters that won at it.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evo_worker.engines.kernels import simd
from evo_worker.engines.kernels.conv_forward import rounded
from evo_worker.engines.kernels.conv_layout import CHUNK, NO_WINNER, Layout
from evo_worker.engines.kernels.jit import Floats, empty, kernel, zeros
from evo_worker.engines.kernels.simd import LANES

Offsets = NDArray[np.int64]

# As many images are taken at a time as keep the work in the second-level cache.
_BLOCK_INPUTS, _BLOCK_OUTPUTS, _BLOCK_IMAGES = 1 << 17, 1 << 15, 200
_ONE_ROW = (0,)


class _Lists(NamedTuple):
    """For each target, the offsets of its sources and the factor of each."""

    lengths: NDArray[np.uint32]
    sources: NDArray[np.int32]
    factors: Floats

    @classmethod
    def empty(cls, targets: int, longest: int) -> "_Lists":
        shape = targets, longest | 1  # an odd stride spreads the lists over the cache's sets
        return cls(np.empty(targets, np.uint32), empty(*shape, dtype=np.int32), empty(*shape))


class SparseGradients:
    """Works on a zero-padded copy of a block of images. In bfloat16, sources are int16 arrays."""

    def __init__(self, layout: Layout, bfloat16: bool) -> None:
        down, across, channels, filters = layout
        self._bfloat16 = bfloat16
        cells = down.cells * across.cells
        inputs = down.size * across.size * min(channels, CHUNK * LANES)
        fitting = min(_BLOCK_INPUTS // inputs, _BLOCK_OUTPUTS // (cells * filters), _BLOCK_IMAGES)
        self._block = max(1, fitting)
        shape = self._block, down.padded, across.padded, channels
        size = math.prod(shape)
        # A vector that overhangs a row of the kernel may overhang the last image too.
        self._padded = zeros(size + LANES, dtype=np.int16 if bfloat16 else np.float32)
        self._dpadded = zeros(size + LANES)
        self._inside = self._padded[:size].reshape(shape)[:, down.inside, across.inside]
        self._dinside = self._dpadded[:size].reshape(shape)[:, down.inside, across.inside]

        pixels = np.arange(size, step=channels).reshape(shape[:3])
        pooled = pixels[:, : down.cells * down.pool, : across.cells * across.pool]
        windows = pooled.reshape(-1, down.pool, across.cells, across.pool).swapaxes(1, 2)
        self._patches = windows.reshape(self._block * cells, -1).copy()
        self._filters = np.arange(filters) * layout.filter_size
        self._filter_chunks = np.arange(0, layout.filter_size - LANES, LANES).reshape(-1, CHUNK)
        row, within = np.divmod(self._filter_chunks, layout.kernel_row)
        self._patch_chunks = np.where(row < down.taps, row * across.padded * channels + within, 0)
        self._by_filter = _Lists.empty(filters, len(self._patches))
        self._by_patch = _Lists.empty(self._patches.size, filters)
        self._is_live = zeros(1, layout.filter_size)
        layout.live(self._is_live)[:] = 1

    def of(
        self, x: NDArray[Any], weights: Floats, dy: Floats, winners: NDArray[np.int16], inner: bool
    ) -> tuple[Floats, Floats, Floats]:
        """The gradients of the weights, the bias and, for an inner layer, the input."""
        dx = self._of_input(rounded(weights, self._bfloat16), dy, winners) if inner else empty(0)
        return *self._of_weights(x, dy, winners), dx

    def _of_weights(
        self, x: NDArray[Any], dy: Floats, winners: NDArray[np.int16]
    ) -> tuple[Floats, Floats]:
        dweights = zeros(len(self._filters), self._is_live.size)
        dbias = zeros(len(self._filters))
        for images, gradients, places in self._blocks(x, dy, winners):
            self._inside[: len(images)] = images
            _list_by_filter(gradients, places, self._patches, *self._by_filter, dbias)
            targets = dweights, self._filters, self._filter_chunks
            _add_sums(*self._by_filter, self._padded, self._patch_chunks, *targets)
        dweights *= self._is_live  # the padding has summed whatever lay beside the patches
        return dweights, dbias

    def _of_input(self, weights: NDArray[Any], dy: Floats, winners: NDArray[np.int16]) -> Floats:
        dx = empty(len(dy), *self._dinside.shape[1:])
        for images, gradients, places in self._blocks(dx, dy, winners):
            patches = self._patches[: len(gradients)]
            self._dinside[: len(images)] = 0
            _list_by_patch(gradients, places, patches.shape[1], weights.shape[1], *self._by_patch)
            targets = self._dpadded, patches.ravel(), self._patch_chunks
            _add_sums(*self._by_patch, weights, self._filter_chunks, *targets)
            images[:] = self._dinside[: len(images)]
        return dx

    def _blocks(self, images: NDArray[Any], *pooled: NDArray[Any]) -> Iterator[list[NDArray[Any]]]:
        """Each block's images, and its part of the pooled arrays as cells by filters."""
        for start in range(0, len(images), self._block):
            block = slice(start, start + self._block)
            yield [images[block], *(array[block].reshape(-1, array.shape[3]) for array in pooled)]


@kernel
def _list_by_filter(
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
def _list_by_patch(
    dy: Floats,
    winners: NDArray[np.int16],
    places: int,
    filter_size: int,
    lengths: NDArray[np.uint32],
    sources: NDArray[np.int32],
    factors: Floats,
) -> None:
    cells, filters = dy.shape
    for index in range(cells * places):
        lengths[index] = 0
    for cell in range(cells):
        for f in range(filters):
            place = winners[cell, f]
            patch = np.uint64(cell * places + max(place, 0))
            length = lengths[patch]
            sources[patch, length] = f * filter_size
            factors[patch, length] = dy[cell, f]
            lengths[patch] = length + (place != NO_WINNER)


@kernel
def _add_sums(
    lengths: NDArray[np.uint32],
    sources: NDArray[np.int32],
    factors: Floats,
    source: NDArray[Any],
    source_chunks: Offsets,
    target: Floats,
    targets: Offsets,
    target_chunks: Offsets,
) -> None:
    """Add each list's weighted sum to its target. Chunks say where the vectors of each side lie."""
    for chunk in range(len(source_chunks)):
        read = simd.as_tuple(source_chunks[chunk], CHUNK)
        write = simd.as_tuple(target_chunks[chunk], CHUNK)
        for index in range(len(targets)):
            if lengths[index]:
                tile = simd.full(_ONE_ROW, read, np.float32(0))
                first = index * factors.shape[1]
                for i in range(lengths[index]):
                    at = np.int64(sources[index, i])
                    tile = simd.multiply_add(tile, _ONE_ROW, factors, first + i, read, source, at)
                simd.add_to(tile, write, target, targets[index])
