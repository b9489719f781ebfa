"""Images that come as numbers, from NPZ, IDX or a table, in any usual layout and range."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from evo_coordinator.data.decoding import without_needless_colour
from evo_coordinator.data.loaded import Images, Pixels
from evo_coordinator.data.sizes import bits_in_use, check_limits, default_size
from evo_shared.errors import InputError
from evo_shared.images import Preprocessing, preprocess

_CHANNELS = (1, 3, 4)


def pixels_of(
    parts: list[NDArray[Any]], image_size: tuple[int, int] | None, notes: list[str]
) -> Pixels:
    """All parts in one array, which may be the only part itself."""
    parts = [_channels_last(part, image_size) for part in parts]
    scale, deep_bits = _scale(parts, notes)
    size = image_size or default_size([parts[0].shape[1:3]])
    channels = min(max(part.shape[-1] for part in parts), 3)
    check_limits(sum(map(len, parts)), *size, channels)
    fitted = [fit_images(_eight_bits(part, scale), size) for part in parts]
    if len(fitted) > 1:
        fitted = [np.concatenate([np.broadcast_to(f, (len(f), *size, channels)) for f in fitted])]
    return Pixels(without_needless_colour(fitted[0]), deep_bits)


def fit_images(images: Images, size: tuple[int, ...]) -> Images:
    """Preprocess each image as its file would be."""
    height, width = size
    channels = min(images.shape[-1], 3)
    if images.shape[1:] == (height, width, channels):
        return np.ascontiguousarray(images)
    check_limits(len(images), height, width, channels)
    fitted = np.empty((len(images), height, width, channels), np.uint8)
    for source, target in zip(images, fitted, strict=True):
        picture = Image.fromarray(source[..., 0] if channels == 1 else source)
        target[:] = np.atleast_3d(np.asarray(preprocess(picture, Preprocessing(height, width))))
    return fitted


def _channels_last(array: NDArray[Any], image_size: tuple[int, int] | None) -> NDArray[Any]:
    if array.dtype.kind not in "buif" or not array.size:
        raise InputError(f"images must be numbers, not {array.size:,} values of {array.dtype}")
    if array.ndim == 2:
        return _unflattened(array, image_size)
    if array.ndim == 3:
        return array[..., None]
    if array.ndim == 4 and array.shape[3] in _CHANNELS:
        return array
    if array.ndim == 4 and array.shape[1] in _CHANNELS:
        return array.transpose(0, 2, 3, 1)
    raise InputError(
        f"an array of shape {array.shape} is not images: expected (count, height, width), "
        "with 1, 3 or 4 channels before or after the last two if any"
    )


def _unflattened(rows: NDArray[Any], image_size: tuple[int, int] | None) -> NDArray[Any]:
    count, length = rows.shape
    squares = [(side, side) for side in (math.isqrt(length), math.isqrt(length // 3))]
    for height, width in ([image_size] if image_size else []) + squares:
        if height * width == length:
            return rows.reshape(count, height, width, 1)
        if 3 * height * width == length:
            # Both orders are common. Only in the right one do neighbouring pixels look alike.
            interleaved = rows.reshape(count, height, width, 3)
            planar = rows.reshape(count, 3, height, width).transpose(0, 2, 3, 1)
            return min(interleaved, planar, key=_roughness)
    raise InputError(
        f"{length:,} values a row are no square image: give the shape as --image-size HEIGHTxWIDTH"
    )


def _roughness(images: NDArray[Any]) -> float:
    sample = images[:256].astype(np.float32)
    return sum(float(np.abs(np.diff(sample, axis=axis)).sum()) for axis in (1, 2))


def _scale(parts: list[NDArray[Any]], notes: list[str]) -> tuple[float, int]:
    """What brings the values to 0..255, and the bits that 16-bit files will be taken to use."""
    ends = np.array([(part.min(), part.max()) for part in parts], np.float64)
    low, high = ends.min(), ends.max()
    if not 0 <= low <= high < 1 << 16:
        raise InputError(
            f"pixels run from {low:g} to {high:g}: give 0..255, 0..1 or 16 bits, not normalised"
        )
    if (ends[:, 1] <= 1).any() and high > 1:
        raise InputError("some splits have pixels in 0..1 and others do not: use one range")
    if high <= 1:
        notes.append("Pixels in 0..1 were taken as black to white.")
        return 255, 16
    if high <= 255:
        return 1, 16
    if not all(part.dtype == np.uint16 for part in parts) and high < 1 << 9:
        raise InputError(f"a pixel is {high:g}, over 255")
    bits = bits_in_use(int(high))
    return 2.0 ** (8 - bits), bits


def _eight_bits(images: NDArray[Any], scale: float) -> Images:
    if images.dtype == np.uint8 and scale == 1:
        return images
    result = np.empty(images.shape, np.uint8)
    rounded = np.floor if scale < 1 else np.rint  # 16-bit files are rounded down too
    for start in range(0, len(images), 256):
        result[start : start + 256] = rounded(images[start : start + 256] * np.float32(scale))
    return result
