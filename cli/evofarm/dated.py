"""The folder of a run or study for which the user named none."""

from datetime import datetime
from itertools import count
from pathlib import Path


def new_dated_folder(prefix: str = "") -> Path:
    """It is made at once, so that two commands in one second do not share it.

    Only its owner can read it, since it will hold their data.
    """
    name = f"runs/{prefix}{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in count(1):
        path = Path(name if attempt == 1 else f"{name}-{attempt}")
        try:
            path.mkdir(0o700, parents=True)
        except FileExistsError:
            continue
        break
    return path
