"""Which taps of a convolution matter, and where its weights lie in memory."""

from typing import NamedTuple

from evo_worker.engines.kernels.jit import Floats, round_up
from evo_worker.engines.kernels.simd import LANES

NO_WINNER = -1  # in place of a winning position, where the ReLU let nothing through
CHUNK = 8  # vectors that the backward pass sums at a time, enough to hide their latency


class Extent(NamedTuple):
    """The height or the width of a layer, with its kernel cropped to taps that ever see the map."""

    size: int
    pool: int
    cells: int  # of the pooled map
    first_tap: int
    taps: int
    before: int  # how many of those taps lie before the output's own pixel

    @classmethod
    def of(cls, size: int, kernel: int, pool: int) -> "Extent":
        pool, padding = min(pool, size), (kernel - 1) // 2
        cells = size // pool
        before = min(padding, cells * pool - 1)
        taps = before + min(kernel - padding, size)
        return cls(size, pool, cells, padding - before, taps, before)

    @property
    def live(self) -> slice:
        return slice(self.first_tap, self.first_tap + self.taps)

    @property
    def padded(self) -> int:
        return max(self.cells * self.pool + self.taps - 1, self.before + self.size)

    @property
    def inside(self) -> slice:
        """Where the map lies among its padding."""
        return slice(self.before, self.before + self.size)


class Layout(NamedTuple):
    """A filter is a row of weights: its live taps, with channels last, and zeros as padding."""

    down: Extent
    across: Extent
    channels: int
    filters: int

    @property
    def kernel_row(self) -> int:
        return round_up(self.across.taps * self.channels, LANES)

    @property
    def filter_size(self) -> int:
        """Whole chunks, and a vector more that spreads the filters over the cache's sets."""
        return round_up(self.down.taps * self.kernel_row, CHUNK * LANES) + LANES

    def live(self, weights: Floats) -> Floats:
        """The weights without their padding, as a view: filters, height, width, channels."""
        (down, across, channels, _), filters = self, len(weights)
        rows = weights[:, : down.taps * self.kernel_row].reshape(filters, down.taps, -1)
        shape = filters, down.taps, across.taps, channels
        return rows[:, :, : across.taps * channels].reshape(shape, copy=False)
