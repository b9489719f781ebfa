"""Figures and commands as people read them, on a terminal or in a report."""

import os
import shlex
from pathlib import PurePath


def percent(error: float | None) -> str:
    return "-" if error is None else f"{100 * error:.2f} %"


def time_unit(seconds: float) -> tuple[str, int]:
    """The unit that suits so many seconds, and its length."""
    units = ("days", 86400), ("h", 3600), ("min", 60)
    return next(((unit, size) for unit, size in units if seconds >= 2 * size), ("s", 1))


def duration(seconds: float) -> str:
    unit, size = time_unit(seconds)
    return f"{seconds / size:.{int(size > 1)}f} {unit}"


def number(value: float) -> str:
    return f"{value:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(word: str | PurePath) -> str:
    """One word for a shell, which is also safe to print."""
    text = str(word)
    if isinstance(word, PurePath) and text.startswith("-"):  # it would pass for an option
        text = f"./{text}"
    if text.isprintable():
        return shlex.quote(text)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(text)) + "'"


def command(*words: str | PurePath) -> str:
    return " ".join(["evo-coord", *map(quoted, words)])
