"""Send a source to its reader."""

from pathlib import Path

from evo_coordinator.data.archives import read_idx, read_npz
from evo_coordinator.data.arrays import pixels_of
from evo_coordinator.data.decoding import decode_files
from evo_coordinator.data.folders import read_folder
from evo_coordinator.data.idx import idx_prefixes, is_idx_images
from evo_coordinator.data.loaded import Loaded, Notify
from evo_coordinator.data.public import PUBLIC, read_public
from evo_coordinator.data.sizes import MAX_SIDE
from evo_coordinator.data.splits import assemble, check_classes
from evo_shared.errors import InputError

_TABLES = (".csv", ".tsv", ".txt")


def read_source(
    source: str, data_dir: Path | None, image_size: tuple[int, int] | None, progress: Notify
) -> Loaded:
    if image_size and not all(1 <= side <= MAX_SIDE for side in image_size):
        raise InputError(f"--image-size must be from 1 to {MAX_SIDE} pixels a side")
    if data_dir and not (data_dir := data_dir.expanduser().absolute()).is_dir():
        raise InputError(f"--data-dir {data_dir} is not a folder")
    path = Path(source).expanduser().absolute()
    if source in PUBLIC:
        shadowed = not data_dir and path.exists()
        notes = [f"This is the public {source}; for your own, write ./{source}."] * shadowed
        return Loaded(read_public(source, data_dir, image_size, progress), None, True, notes)
    if not source or not path.exists():
        raise InputError(f"dataset {source!r} is no file or folder, nor one of {', '.join(PUBLIC)}")
    return _read_path(path, data_dir, image_size, progress)


def _read_path(
    path: Path, data_dir: Path | None, image_size: tuple[int, int] | None, progress: Notify
) -> Loaded:
    notes: list[str] = []
    arrays = []
    if path.is_file() and path.suffix.lower() in _TABLES:
        from evo_coordinator.data.image_tables import read_image_table

        progress(f"Reading {path.name}")
        values, rows = read_image_table(path, data_dir, notes)
        arrays = [] if values is None else [values]
    elif data_dir:
        raise InputError("--data-dir is for a named dataset or a table's images: drop it")
    elif path.is_dir():
        arrays, rows = read_idx(path) if idx_prefixes(path) else ([], read_folder(path, notes))
    elif path.suffix.lower() == ".npz":
        arrays, rows = read_npz(path, notes)
    elif is_idx_images(path):
        arrays, rows = read_idx(path.parent, only=path)
    else:
        raise InputError(f"{path} is not a folder, a CSV, an NPZ or an IDX file of images")

    check_classes(rows)
    if rows.files:
        pixels = decode_files(rows.files, image_size, progress, notes)
    else:
        pixels = pixels_of(arrays, image_size, notes)
    if pixels.deep_bits != 16:
        notes.append(f"16-bit pixels use only {pixels.deep_bits} bits here, and are scaled so.")
    return assemble(pixels, rows, notes)
