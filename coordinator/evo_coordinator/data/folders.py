"""A folder per class, with or without folders for the splits above them."""

from pathlib import Path

from evo_coordinator.data.loaded import Rows
from evo_coordinator.data.names import split_named, tidy
from evo_shared.errors import InputError
from evo_shared.image_files import Listing, list_folder, printable, some, walk


def read_folder(root: Path, notes: list[str]) -> Rows:
    top = list_folder(str(root))
    if len(top.folders) == 1 and not top.images and _holds_only_folders(top.folders[0]):
        notes.append(f"Reading {some(top.folders)}, the only folder in {root.name}.")
        top = list_folder(top.folders[0])
    if not top.folders:
        hint = f", or name a table or archive such as {some(top.others, 1)}" if top.others else ""
        raise InputError(f"{root} has no folders: put each class's images in a folder{hint}")

    files: list[str] = []
    rows = Rows([], [], files=files)
    loose, others, empty = list(top.images), [], []
    for split, listing in _split_listings(top) or [("train", top._replace(images=[]))]:
        loose += listing.images
        for folder in listing.folders:
            found = walk(folder)
            if not found.images and split == "train":
                empty.append(folder)
            files += found.images
            rows.labels.extend([tidy(printable(Path(folder).name))] * len(found.images))
            rows.splits.extend([split] * len(found.images))
            others += found.others
    if empty:
        raise InputError(f"a class has no images: {some(empty)}; fill or remove the folder")
    if loose:
        notes.append(f"Left out, since they are in no class's folder: {some(loose, 3)}.")
    if others:
        notes.append(f"Left out, since they are not named as images: {some(others, 3)}.")
    return rows


def _holds_only_folders(folder: str) -> bool:
    listing = list_folder(folder)
    return len(listing.folders) > 1 and not listing.images


def _split_listings(top: Listing) -> list[tuple[str, Listing]]:
    """Empty if the folders are classes, one of which may well be called `train`."""
    named = {folder: split_named(Path(folder).name) for folder in top.folders}
    listings = [(split, list_folder(folder)) for folder, split in named.items() if split]
    strangers = [folder for folder, split in named.items() if not split]
    if not any(listing.folders for _, listing in listings):
        splits = {split for split, _ in listings}
        if "train" in splits and (len(splits) > 1 or not strangers):
            raise InputError(
                f"{some([folder for folder in named if named[folder]])} should hold a folder for "
                "each class; or name a CSV of paths and labels"
            )
        return []
    if strangers := [folder for folder in strangers if walk(folder).images]:
        raise InputError(
            f"{some(strangers)} lie beside the folders of splits, so they are neither classes nor "
            "splits: move them, or call them train, val or test"
        )
    if not any(split == "train" and listing.folders for split, listing in listings):
        raise InputError(f"none of {some(top.folders)} is a train folder with classes in it")
    return listings
