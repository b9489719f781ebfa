"""A short cut to Pillow's decoders for PNG and JPEG files that hold nothing but pixels.

On a small picture, `Image.open` takes longer to parse the header than to decode.
"""

import struct

from PIL import Image

_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR"
_PNG_MODES = {b"\x08\0\0\0\0": "L", b"\x08\x02\0\0\0": "RGB"}  # 8 bits, not interlaced
_PNG_UNUSED = {b"pHYs", b"gAMA", b"sRGB", b"cHRM", b"bKGD", b"tIME"}
_JPEG_MODES = {1: "L", 3: "RGB"}
_JPEG_FRAMES = {0xFFC0, 0xFFC2}
_JPEG_UNUSED = {0xFFE0, 0xFFDB, 0xFFC4, 0xFFDD, 0xFFFE}  # JFIF, tables, restarts, comments
_JPEG_SCAN = 0xFFDA
_MAX_PIXELS = 1 << 20


def decode_plain(data: bytes) -> Image.Image | None:
    """The picture that `Image.open` would give, or None if the file needs `Image.open`."""
    try:
        if data.startswith(_PNG_START):
            return _png(data)
        return _jpeg(data) if data.startswith(b"\xff\xd8") else None
    except (struct.error, ValueError):
        return None


def _png(data: bytes) -> Image.Image | None:
    width, height, layout = struct.unpack_from(">II5s", data, 16)
    mode = _PNG_MODES.get(layout)
    if mode is None or not 0 < width * height <= _MAX_PIXELS:
        return None
    position, packed = 33, b""
    while True:
        length, kind = struct.unpack_from(">I4s", data, position)
        if kind == b"IDAT":
            packed += data[position + 8 : position + 8 + length]
        elif kind == b"IEND":
            return Image.frombytes(mode, (width, height), packed, "zip", mode)
        elif kind not in _PNG_UNUSED:
            return None
        position += length + 12


def _jpeg(data: bytes) -> Image.Image | None:
    position, frames = 2, []
    while True:
        marker, length = struct.unpack_from(">HH", data, position)
        if marker == _JPEG_SCAN:
            break
        if marker in _JPEG_FRAMES:
            frames.append(struct.unpack_from(">BHHB", data, position + 4))
        elif marker not in _JPEG_UNUSED:
            return None
        position += length + 2
    [(bits, height, width, channels)] = frames
    mode = _JPEG_MODES.get(channels)
    if mode is None or bits != 8 or not 0 < width * height <= _MAX_PIXELS:
        return None
    return Image.frombytes(mode, (width, height), data, "jpeg", mode, "")
