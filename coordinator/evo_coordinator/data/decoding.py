"""Turn many image files into one array, on every core, in little more memory than it takes."""

from contextlib import closing
from functools import partial
from threading import Thread
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evo_coordinator.data import cache
from evo_coordinator.data.loaded import Images, Notify, Pixels
from evo_coordinator.data.processes import Pool
from evo_coordinator.data.sizes import bits_in_use, check_limits, default_size
from evo_shared.image_files import unreadable_error
from evo_shared.images import Preprocessing, UnreadableImageError, is_deep, open_upright, preprocess
from evo_shared.process.machine import usable_cores

_SAMPLE = 31
_MAX_PROCESSES = 16
_BYTES_PER_PROCESS = 8 << 20  # about as long to decode as two interpreters take to start
_BYTES_PER_OPENING = 2000  # opening a file takes as long as decoding this much
_BYTES_PER_TASK = 2 << 20


class _Decoded(NamedTuple):
    images: Images
    facts: NDArray[np.int32]  # each file's height, width and, at 16 bits, brightest pixel
    unreadable: dict[str, str]


def decode_files(
    files: list[str], image_size: tuple[int, int] | None, progress: Notify, notes: list[str]
) -> Pixels:
    check_limits(len(files), *(image_size or (1, 1)), 1)
    key, file_bytes = cache.fingerprint(files, image_size)
    if pixels := cache.load(key):
        notes.append("No file has changed, so the decoded images came from the cache.")
        return pixels
    work = file_bytes // len(files) + _BYTES_PER_OPENING
    with closing(Pool(_processes(len(files) * work), "decodes images")) as pool:
        decode = partial(_decode, pool, work)
        # A sample nearly always foretells the preprocessing, which saves opening every file twice.
        sample = files[:: max(len(files) // _SAMPLE, 1)]
        preprocessing = _fitted(decode(sample, Preprocessing(1, 1), lambda _: None), image_size)
        decoded = decode(files, preprocessing, progress)
        fitting = _fitted(decoded, image_size)
        if fitting != preprocessing and not decoded.unreadable:
            del decoded
            decoded = decode(files, fitting, progress)
    if decoded.unreadable:
        raise unreadable_error(decoded.unreadable)
    pixels = Pixels(decoded.images, fitting.deep_bits)
    caching = Thread(target=cache.store, args=(key, pixels))
    caching.start()
    return pixels._replace(caching=caching)


def _processes(work: int) -> int:
    wanted = min(_MAX_PROCESSES, work // _BYTES_PER_PROCESS)
    return min(wanted, usable_cores()) if wanted > 1 else 1


def without_needless_colour(images: Images) -> Images:
    """Grey pictures are often saved in a colour mode."""
    if any((image != image[..., :1]).any() for image in np.array_split(images, 16)):
        return images
    return np.ascontiguousarray(images[..., :1])


def _fitted(decoded: _Decoded, image_size: tuple[int, int] | None) -> Preprocessing:
    size = image_size or default_size(decoded.facts[:, :2])
    return Preprocessing(*size, bits_in_use(int(decoded.facts[:, 2].max())))


def _decode(
    pool: Pool, work: int, files: list[str], preprocessing: Preprocessing, progress: Notify
) -> _Decoded:
    """`work` is what one file costs, in bytes to decode."""
    shape = len(files), preprocessing.height, preprocessing.width
    check_limits(*shape, 1)
    images = np.zeros((*shape, 1), np.uint8)
    facts = np.empty((len(files), 3), np.int32)
    unreadable: dict[str, str] = {}
    step = max(_BYTES_PER_TASK // max(work, 3 * preprocessing.height * preprocessing.width), 1)
    tasks = [files[start : start + step] for start in range(0, len(files), step)]
    done = 0
    for position, part in pool.map_unordered(partial(_decode_task, preprocessing), tasks):
        if part.images.shape[-1] > images.shape[-1]:
            check_limits(*shape, 3)
            images = np.repeat(images, 3, -1) if done else np.zeros((*shape, 3), np.uint8)
        rows = slice(position * step, (position + 1) * step)
        images[rows], facts[rows] = part.images, part.facts
        unreadable |= part.unreadable
        before, done = done, done + len(part.images)
        if 10 * before // len(files) < 10 * done // len(files):
            progress(f"Read {done:,} of {len(files):,} images")
    return _Decoded(images, facts, unreadable)


def _decode_task(preprocessing: Preprocessing, files: list[str]) -> _Decoded:
    images = np.zeros((len(files), preprocessing.height, preprocessing.width, 1), np.uint8)
    facts, unreadable = np.full((len(files), 3), (1, 1, 0), np.int32), {}
    for row, file in enumerate(files):
        try:
            image = open_upright(file)
            fitted = preprocess(image, preprocessing)
        except UnreadableImageError as error:
            unreadable[file] = str(error)
            continue
        if fitted.mode == "RGB" and images.shape[-1] == 1:
            images = images.repeat(3, -1)
        images[row] = np.frombuffer(fitted.tobytes(), np.uint8).reshape(*images.shape[1:3], -1)
        facts[row] = image.height, image.width, np.asarray(image).max() if is_deep(image) else 0
    return _Decoded(without_needless_colour(images), facts, unreadable)
