"""Find the image files under a folder, and speak of them in messages."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evo_shared.errors import InputError

_READ = "png jpg jpeg jpe jfif bmp gif tif tiff webp ppm pgm pbm pnm avif jp2"
_NOT_READ = "heic heif jxl dcm"  # pictures all the same: they are named, not passed over
SUFFIXES = tuple(f".{suffix}" for suffix in f"{_READ} {_NOT_READ}".split())
_JUNK = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "icon\r"}


class Listing(NamedTuple):
    images: list[str]
    folders: list[str]
    others: list[str]  # files that are neither images nor junk


def is_image_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def list_folder(folder: str) -> Listing:
    """What a folder holds directly, sorted, without hidden entries and systems' litter."""
    listing = Listing([], [], [])
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name
                if name[0] == "." or name.lower() in _JUNK:
                    continue
                if entry.is_dir():
                    listing.folders.append(entry.path)
                else:
                    (listing.images if is_image_name(name) else listing.others).append(entry.path)
    except OSError as error:
        raise InputError(f"cannot list {printable(folder)}: {error.strerror}") from error
    for paths in listing:
        paths.sort()
    return listing


def walk(folder: str) -> Listing:
    """What a folder holds at any depth. Links are followed, but not back into the walk."""
    found = Listing([], [folder], [])
    seen = set()
    for current in found.folders:
        real = os.path.realpath(current)
        leads_up = f"{os.path.realpath(folder)}/".startswith(f"{real}/") and current != folder
        if real not in seen and not leads_up:
            seen.add(real)
            for paths, more in zip(found, list_folder(current), strict=True):
                paths.extend(more)
    return found


def printable(path: str) -> str:
    """A name whose bytes are not UTF-8 could be neither printed nor stored as JSON."""
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


def some(names: Sequence[str], most: int = 5) -> str:
    """`'a', 'b' and 3 more`"""
    shown = ", ".join(repr(printable(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def unreadable_error(reasons: Mapping[str, str]) -> InputError:
    """Names every file at once, so that one round of repairs is enough."""
    lines = [f"  {printable(file)}: {reason}" for file, reason in sorted(reasons.items())]
    count = "1 image" if len(lines) == 1 else f"{len(lines):,} images"
    return InputError("\n".join([f"{count} cannot be read:", *lines]))
