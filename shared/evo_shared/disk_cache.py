"""A folder of files named by hashes: private to its user, and limited in size."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_KEY = "[0-9a-f]" * 64
_ABANDONED_SECONDS = 3600


class DiskCache:
    """Processes of one user may share it. A file appears only whole, and others are left alone."""

    def __init__(self, folder: Path, limit_bytes: int, suffix: str = "") -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder, self.limit_bytes, self._suffix = folder.resolve(), limit_bytes, suffix

    def path(self, key: str) -> Path:
        """Whoever uses the file touches it, since those used longest ago go first."""
        return self._folder / f"{key}{self._suffix}"

    @contextmanager
    def adding(self, key: str, size: int) -> Iterator[BinaryIO]:
        self._make_room(size)
        descriptor, name = tempfile.mkstemp(".partial", key, self._folder)  # mode 0600
        try:
            with os.fdopen(descriptor, "wb") as file:
                yield file
            Path(name).replace(self.path(key))
        finally:
            Path(name).unlink(missing_ok=True)

    def _make_room(self, size: int) -> None:
        with suppress(FileNotFoundError):  # another process is making room too
            for path in self._folder.glob(f"{_KEY}*.partial"):
                if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    path.unlink()
            entries = self._folder.glob(_KEY + self._suffix)
            for path in sorted(entries, key=lambda path: -path.stat().st_mtime_ns):
                size += path.stat().st_size
                if size > self.limit_bytes:
                    path.unlink()
