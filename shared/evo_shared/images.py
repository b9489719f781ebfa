"""How a picture becomes a network's input, for training and prediction alike."""

import os
import warnings
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from evo_shared.errors import InputError
from evo_shared.protocol.dataset import DatasetInfo

MAX_PIXELS = 150_000_000
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF", "JPEG2000")


class Preprocessing(NamedTuple):
    """What `preprocess` takes from the dataset."""

    height: int
    width: int
    deep_bits: int = 16
    channels: int | None = None  # None leaves grey pictures grey and makes the others RGB


class UnreadableImageError(InputError):
    """Says why, without the file's name."""


def input_rule(info: DatasetInfo) -> str:
    """`open_upright` and `preprocess` in words, for whoever deploys a model without evofarm."""
    height, width, channels = info.shape.height, info.shape.width, info.shape.channels
    return (
        "Turn the picture upright by its EXIF orientation. "
        f"Divide 16-bit grey pixels by {1 << (info.deep_bits - 8)}, round down and clip to 255. "
        "Lay a transparent picture over white. Convert to RGB. "
        f"Stretch to {width} wide and {height} high as Pillow's Image.resize does with BILINEAR. "
        + ("Convert to grey as Pillow's mode L does. " if channels == 1 else "")
        + f"The input is uint8 in 0..255, of shape (batch, {height}, {width}, {channels})."
    )


def open_upright(file: str) -> Image.Image:
    """Decode a file, whatever its extension claims, and apply its EXIF orientation."""
    try:
        # Given a name, Pillow maps the file, which scrambles a rotated TIFF that is not square.
        # It also warns of odd metadata, and of sizes that are within our own limit.
        with (
            open(file, "rb", opener=_nonblocking) as stream,
            warnings.catch_warnings(action="ignore"),
        ):
            if not stream.peek():
                raise ValueError("the file is empty")
            image = Image.open(stream, formats=FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            ImageOps.exif_transpose(image, in_place=True)
            return image
    except UnidentifiedImageError as error:
        raise UnreadableImageError("damaged, or in a format that is not read") from error
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(f"over the limit of {MAX_PIXELS:,} pixels") from error
    except Exception as error:  # Pillow's parsers raise many types on damaged files
        raise UnreadableImageError(getattr(error, "strerror", None) or str(error)) from error


def _nonblocking(file: str, flags: int) -> int:
    return os.open(file, flags | os.O_NONBLOCK)  # a named pipe must not hang


def is_deep(image: Image.Image) -> bool:
    return image.mode[0] == "I"


def preprocess(image: Image.Image, preprocessing: Preprocessing) -> Image.Image:
    """The one way to a network's input. Equal pixels give equal results in any mode."""
    if image.mode not in ("L", "RGB") or "transparency" in image.info:
        image = _opaque_eight_bits(image, preprocessing.deep_bits)
    if image.size != (preprocessing.width, preprocessing.height):
        image = image.resize((preprocessing.width, preprocessing.height), Image.Resampling.BILINEAR)
    if preprocessing.channels is None:
        return image
    return image.convert("L" if preprocessing.channels == 1 else "RGB")


def _opaque_eight_bits(image: Image.Image, deep_bits: int) -> Image.Image:
    if image.mode == "F":
        raise UnreadableImageError("floating-point pixels have no set white; save 8 or 16 bits")
    if is_deep(image):  # Pillow's own conversion would clip at 255
        pixels = np.asarray(image)
        if pixels.min() < 0 or pixels.max() > 0xFFFF:
            raise UnreadableImageError("pixels are outside 0..65535; save 8 or 16 bits")
        return Image.fromarray(np.minimum(pixels >> (deep_bits - 8), 255).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")
