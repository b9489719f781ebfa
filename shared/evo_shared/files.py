"""Writes files and folders beside their place, and moves them in whole."""

import ctypes
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to fill. Readers, and a kill or power cut, find the old or the new whole."""
    draft = _new_draft(path)
    try:
        yield draft
        if draft.is_dir():
            for file in draft.iterdir():
                if not file.is_symlink():
                    sync(file)
        sync(draft)
        if draft.is_dir() and path.is_dir():
            _swap_folders(draft, path)
        else:
            draft.replace(path)
        sync(path.parent)
    finally:
        _remove(draft)


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """A new folder appears whole. Into any other the files move in order, once all are written.

    It is for their only writer, since it removes the drafts that a killed one left.
    """
    with ExitStack() as stack:
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            remove_drafts(folder)
            folder = stack.enter_context(replacing(folder))
            folder.mkdir()
        for name, content in reversed(list(files.items())):
            remove_drafts(folder / name)
            stack.enter_context(replacing(folder / name)).write_bytes(content)


def remove_drafts(path: Path) -> None:
    for entry in list(path.parent.iterdir()):
        if entry.name.startswith(_draft_prefix(path)):
            _remove(entry)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _draft_prefix(path: Path) -> str:
    return f".{path.name[:50]}.partial-"  # a name has at most 255 bytes


def _new_draft(path: Path) -> Path:
    return path.with_name(_draft_prefix(path) + os.urandom(8).hex())


def _swap_folders(draft: Path, path: Path) -> None:
    """Links would swap at once anywhere, but `cp -r` of a link copies nothing behind it."""
    if not _exchange(draft, path):  # on NFS and macOS, `path` is missing between two renames
        aside = path.rename(_new_draft(path))
        draft.rename(path)
        _remove(aside)


def _exchange(one: Path, other: Path) -> bool:
    """Linux's renameat2, which Python lacks."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    names = _AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other)
    return rename is not None and rename(*names, _RENAME_EXCHANGE) == 0


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)  # NFS keeps a file that a reader has open
    else:
        path.unlink(missing_ok=True)
