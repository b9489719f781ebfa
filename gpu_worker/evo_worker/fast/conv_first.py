"""The weights' gradient of a layer with few channels, whose patches are too short for vectors.

Here the lanes are filters. A pool's whole window fits one vector, from which one permutation picks
the pixel at which each filter won.
"""

import numpy as np
from numpy.typing import NDArray

from evo_worker.fast import simd
from evo_worker.fast.conv_layout import NO_WINNER, Layout
from evo_worker.fast.jit import Floats, kernel, round_up, zeros
from evo_worker.fast.simd import LANES

_TAPS, _COLUMNS = 5, (0, 0)
_MOST_CHANNELS = 4


def suits(layout: Layout) -> bool:
    window = layout.down.pool * layout.across.pool
    return simd.PERMUTES and layout.channels <= _MOST_CHANNELS and window <= LANES


class PickedGradients:
    def __init__(self, layout: Layout) -> None:
        down, across, channels, filters = self._layout = layout
        # Axes: channel, a window's left edge, row, column in the window. So a window is contiguous.
        shape = channels, across.padded, down.padded, across.pool
        size = int(np.prod(shape))
        self._windows = zeros(size + LANES)[:size].reshape(shape)  # the last vector overhangs
        corners = np.arange(size, step=across.pool).reshape(shape[:3]).T
        taps = corners[: down.taps, : across.taps]
        self._taps = np.resize(taps, (round_up(taps.size, _TAPS) // _TAPS, _TAPS))
        cells = corners[:: down.pool, :: across.pool, 0]
        self._cells = cells[: down.cells, : across.cells].flatten()
        self._passed = zeros(len(self._cells), round_up(filters, LANES))

    def of_weights(
        self, x: Floats, dy: Floats, winners: NDArray[np.int16]
    ) -> tuple[Floats, Floats]:
        layout, cells = self._layout, (len(x), len(self._cells), -1)
        sums, dbias = zeros(self._taps.size, self._passed.shape[1]), zeros(layout.filters)
        _add_picked(
            *(x, layout.down.before, layout.across.before, self._windows, self._taps, self._cells),
            *(dy.reshape(cells), winners.reshape(cells), self._passed, sums, dbias),
        )
        dweights = zeros(layout.filters, layout.filter_size)
        live = layout.live(dweights)
        live[:] = sums[: live[0].size, : layout.filters].T.reshape(live.shape)
        return dweights, dbias


@kernel
def _add_picked(
    x: Floats,
    top: int,
    left: int,
    windows: Floats,
    taps: NDArray[np.int64],
    cells: NDArray[np.int64],
    dy: Floats,
    winners: NDArray[np.int16],
    passed: Floats,
    sums: Floats,
    dbias: Floats,
) -> None:
    count, height, width, channels = x.shape
    filters = passed.shape[1]
    for n in range(count):
        for channel in range(channels):
            for offset in range(windows.shape[3]):
                for column in range(max(0, offset - left), width):
                    strip = windows[channel, column + left - offset, top:]
                    for row in range(height):
                        strip[row, offset] = x[n, row, column, channel]
        for cell in range(len(cells)):
            for f in range(len(dbias)):
                gradient = dy[n, cell, f]
                passed[cell, f] = gradient = (
                    gradient if winners[n, cell, f] != NO_WINNER else np.float32(0)
                )
                dbias[f] += gradient
        places = winners[n]
        for first in range(0, filters // LANES, len(_COLUMNS)):
            columns = simd.spaced(_COLUMNS, first, filters // LANES - 1, LANES)
            for group in range(len(taps)):
                offsets = simd.as_tuple(taps[group], _TAPS)
                rows = simd.spaced(offsets, group * _TAPS, len(sums), filters)
                tile = simd.load(rows, columns, sums, 0)
                for cell in range(len(cells)):
                    tile = simd.pick_multiply_add(
                        tile, offsets, windows, cells[cell], columns, places, passed, cell * filters
                    )
                simd.store(tile, rows, columns, sums, 0)
