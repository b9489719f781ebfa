import io
import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from benchmarks.pictures import LOSSLESS, coloured
from evo_shared.images import Preprocessing, UnreadableImageError, open_upright, preprocess


def encoded(pixels, kind, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()


def pixels_of(file, recipe):
    return np.asarray(preprocess(open_upright(str(file)), recipe))


@pytest.mark.parametrize(("suffix", "save"), LOSSLESS)
def test_every_way_of_saving_gives_the_pixels_back(tmp_path, digits, suffix, save):
    grey = digits[0][0, 3:25, :, 0]
    save(Image.fromarray(grey), tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(
        pixels_of(tmp_path / f"a{suffix}", Preprocessing(22, 28, 16, 1)), grey
    )


def test_a_colour_marked_transparent_becomes_white(tmp_path):
    (tmp_path / "a.png").write_bytes(encoded(np.array([[0, 9]], np.uint8), "PNG", transparency=0))
    assert pixels_of(tmp_path / "a.png", Preprocessing(1, 2, 16, 1)).tolist() == [[255, 9]]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "GIF"])
def test_damage_gives_a_picture_or_a_reason(tmp_path, digits, kind):
    whole = encoded(coloured(digits[0][:1])[0], kind)
    random, refused = np.random.default_rng(0), 0
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[random.integers(min(len(whole), 200))] = random.integers(256)
        (tmp_path / "a").write_bytes(damaged)
        try:
            assert pixels_of(tmp_path / "a", Preprocessing(4, 5, 16, 3)).shape == (4, 5, 3)
        except UnreadableImageError:
            refused += 1
    assert refused
    for length in range(0, len(whole) - 40, 23):
        (tmp_path / "a").write_bytes(whole[:length])
        with pytest.raises(UnreadableImageError):
            open_upright(str(tmp_path / "a"))


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    small = encoded(np.zeros((2, 2), np.uint8), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    checksum = struct.pack(">I", zlib.crc32(header))
    (tmp_path / "a.png").write_bytes(small[:12] + header + checksum + small[33:])
    with pytest.raises(UnreadableImageError, match="limit of 150,000,000 pixels"):
        open_upright(str(tmp_path / "a.png"))


def test_floats_and_pipes_are_refused(tmp_path):
    with pytest.raises(UnreadableImageError, match="floating-point"):
        preprocess(Image.new("F", (2, 2), 0.5), Preprocessing(2, 2))
    os.mkfifo(tmp_path / "a.png")
    with pytest.raises(UnreadableImageError, match="empty"):
        open_upright(str(tmp_path / "a.png"))
