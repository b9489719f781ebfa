"""What users call splits and classes."""

import re
import unicodedata

_SPLIT_WORDS = {
    "train": {"train", "training", "trainset"},
    "validation": {"val", "valid", "validation", "validate", "dev"},
    "test": {"test", "testing", "testset", "t10k"},
}


def words(name: str) -> list[str]:
    """`seg_Train`, `segTrain` and `Seg train` all give ['seg', 'train']."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def split_named(name: str) -> str | None:
    found = [split for split, known in _SPLIT_WORDS.items() if known.intersection(words(name))]
    return found[0] if len(found) == 1 else None


def tidy(name: str) -> str:
    """macOS spells accents in another way than other systems do."""
    return unicodedata.normalize("NFC", name).strip()


def natural_order(name: str) -> tuple[list[str | float], str]:
    """Sorts `class2` before `class10`."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)], name
