"""Read a named dataset or a user's files into a `Dataset`. docs/data.md has the rules."""

from pathlib import Path

from evo_coordinator.data.loaded import Loaded, Notify
from evo_shared.errors import InputError


def load_dataset(
    source: str,
    *,
    data_dir: Path | None = None,
    image_size: tuple[int, int] | None = None,
    progress: Notify = lambda _: None,
) -> Loaded:
    """`source` is a public dataset's name or a path; `image_size` is (height, width)."""
    from evo_coordinator.data.reading import read_source

    try:
        return read_source(source, data_dir, image_size, progress)
    except OSError as error:
        raise InputError(f"cannot read dataset {source!r}: {error}") from error
    except UnicodeEncodeError as error:
        raise InputError(f"{source!r} has names outside this locale: set LANG=C.UTF-8") from error
