"""Decoded images, kept in the user's cache folder for as long as their files are unchanged."""

import hashlib
import os
import time
import zipfile
from array import array
from contextlib import suppress
from pathlib import Path

import numpy as np
import PIL
import platformdirs

from evo_coordinator.data.loaded import Pixels
from evo_shared.disk_cache import DiskCache

MAX_CACHE_BYTES = 4 << 30
_VERSION = 1  # raise it when the same files would be decoded to other pixels
_SECOND = 10**9


def cache_folder(purpose: str) -> Path:
    folder = platformdirs.user_cache_path("evofarm") / purpose
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def fingerprint(files: list[str], image_size: tuple[int, int] | None) -> tuple[str, int]:
    """The files' key, and their bytes. Any change alters the key: nothing sets a ctime back."""
    stamps = array("q")
    for file in files:
        try:
            stat = os.stat(file)  # noqa: PTH116  a Path would take longer than the call
            inode = stat.st_ino % 2**63
            stamps.extend((stat.st_size, stat.st_ctime_ns, stat.st_mtime_ns // 1000, inode))
        except (OSError, ValueError):  # decoding names the file
            stamps.extend((0, 0, 0, 0))
    _outwait_clock_tick(max(stamps[1::4]))
    digest = hashlib.sha256(repr((_VERSION, PIL.__version__, image_size)).encode())
    digest.update(os.fsencode("\0".join(files)))
    digest.update(stamps)
    return digest.hexdigest(), sum(stamps[::4])


def _outwait_clock_tick(newest: int) -> None:
    """A second write within one tick of the file system's clock would leave the same stamp."""
    tick = 2 * _SECOND if newest % _SECOND == 0 else _SECOND // 50
    time.sleep(min(max(newest + tick - time.time_ns(), 0), tick) / _SECOND)


def load(key: str) -> Pixels | None:
    try:
        entry = _decoded().path(key)
        with entry.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            pixels = Pixels(arrays["images"], int(arrays["deep_bits"]))
        entry.touch()
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
        return None
    return pixels


def store(key: str, pixels: Pixels) -> None:
    """A full or read-only disk costs only the speed of the next reading."""
    if (size := pixels.images.nbytes + 1024) <= MAX_CACHE_BYTES:
        with suppress(OSError), _decoded().adding(key, size) as file:
            np.savez(file, images=pixels.images, deep_bits=pixels.deep_bits)


def _decoded() -> DiskCache:
    return DiskCache(cache_folder("decoded"), MAX_CACHE_BYTES)
