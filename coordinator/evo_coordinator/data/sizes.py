"""The size that pictures are brought to, and the limits on a dataset."""

import math

import numpy as np
from numpy.typing import ArrayLike

from evo_shared.errors import InputError

MAX_IMAGES = 5_000_000
MAX_BYTES = 8 << 30
MAX_SIDE = 4096
MAX_CLASSES = 10_000

_KEPT_AREA = 64 * 64
_REDUCED_SIDE, _SMALL_SIDE = 48, 32


def default_size(sizes: ArrayLike) -> tuple[int, int]:
    """From each picture's (height, width). Coarse, so that a few odd files change nothing."""
    sizes = np.asarray(sizes, np.int64)
    height, width = np.median(sizes, axis=0).astype(int).tolist()
    if (sizes == (height, width)).all(axis=1).mean() > 0.5:
        if height * width <= _KEPT_AREA:
            return height, width
        side, aspect = _REDUCED_SIDE, width / height
    else:
        side = _SMALL_SIDE if height * width < _REDUCED_SIDE**2 else _REDUCED_SIDE
        aspect = 2.0 ** math.trunc(np.median(np.log2(sizes[:, 1] / sizes[:, 0])))
    stretch = min(max(math.sqrt(aspect), 1 / side), side)
    return round(side / stretch), round(side * stretch)


def bits_in_use(brightest: int) -> int:
    """Scanners put 8 or 12 bits into 16-bit files, which the high byte would show as black."""
    return 8 if 0 < brightest < 1 << 8 else 12 if 0 < brightest < 1 << 12 else 16


def check_limits(count: int, height: int, width: int, channels: int) -> None:
    if count > MAX_IMAGES:
        raise InputError(f"{count:,} images are over the limit of {MAX_IMAGES:,}")
    if (size := count * height * width * channels) > MAX_BYTES:
        raise InputError(
            f"{count:,} images of {height}x{width}x{channels} take {size / 2**30:,.1f} GiB, over "
            f"the limit of {MAX_BYTES >> 30} GiB: use fewer, or a smaller --image-size"
        )
