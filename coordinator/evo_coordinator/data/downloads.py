"""Fetches a public dataset's files once, from the addresses that torchvision keeps."""

import hashlib
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from evo_coordinator.data.cache import cache_folder
from evo_coordinator.data.loaded import Notify
from evo_shared.errors import FarmError

SILENCE_SECONDS = 60.0
PROGRESS_SECONDS = 2.0


def downloaded(name: str, torchvision_class: str, progress: Notify) -> Path:
    """The folder appears only when it is complete, so an interrupted download does no harm."""
    try:
        folder = cache_folder("downloads") / name
        if not folder.exists():
            progress(f"Downloading {name} to {folder}")
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                (draft := Path(scratch, name)).mkdir()
                for file, md5, urls in _sources(torchvision_class):
                    _fetch_any(urls, draft / file, md5, progress)
                with suppress(OSError):  # another run was quicker
                    draft.rename(folder)
    except OSError as error:
        raise FarmError(
            f"could not download {name} ({error}): try again, put its files in a folder and pass "
            "--data-dir, or use --dataset mnist-sample"
        ) from error
    return folder


def _sources(torchvision_class: str) -> list[tuple[str, str, list[str]]]:
    """Each file's name, MD5 and addresses. torchvision's own download has no timeout."""
    from torchvision import datasets

    known = getattr(datasets, torchvision_class)
    if known is datasets.CIFAR10:
        return [(known.filename, known.tgz_md5, [known.url])]
    return [(file, md5, [url + file for url in known.mirrors]) for file, md5 in known.resources]


def _fetch_any(urls: list[str], target: Path, md5: str, progress: Notify) -> None:
    from http.client import HTTPException

    failures = []
    for url in urls:
        progress(f"Fetching {url}")
        try:
            return _fetch(url, target, md5, progress)
        except (OSError, HTTPException) as error:
            failures.append(f"{url}: {error}")
    raise OSError("; ".join(failures))


def _fetch(url: str, target: Path, md5: str, progress: Notify) -> None:
    from urllib.request import Request, urlopen

    request = Request(url, headers={"User-Agent": "evofarm"})
    digest, said_at = hashlib.md5(usedforsecurity=False), time.monotonic()
    with urlopen(request, timeout=SILENCE_SECONDS) as response, target.open("wb") as file:
        total = f" of {response.length / 1e6:.1f}" if response.length else ""
        while piece := response.read1(1 << 20):
            file.write(piece)
            digest.update(piece)
            if time.monotonic() >= said_at + PROGRESS_SECONDS:
                said_at = time.monotonic()
                progress(f"{target.name}: {file.tell() / 1e6:.1f}{total} MB")
    if digest.hexdigest() != md5:
        raise OSError("what arrived is incomplete, or not the published file")
