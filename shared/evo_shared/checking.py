"""Turns users' named values into checked records, or into one line that says what is wrong."""

import difflib
import os
from collections.abc import Collection, Mapping
from typing import Literal, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from evo_shared.errors import InputError

T = TypeVar("T")


def unknown(kind: str, name: str, known: Collection[str]) -> InputError:
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"known: {', '.join(known) or 'none'}"
    return InputError(f"unknown {kind} {name!r}; {hint}")


def checked(values: Mapping[str, object], record: type[T], kind: str) -> T:
    """Build a record from values, which may be text as it comes from a command line."""
    constrained, plain = get_type_hints(record, include_extras=True), get_type_hints(record)
    converted = {}
    for name, value in values.items():
        if name not in plain:
            raise unknown(kind, name, plain)
        choices, wanted = get_args(plain[name]), constrained[name]
        if get_origin(plain[name]) is Literal and value not in choices:
            raise unknown(name, str(value), choices)
        if os.PathLike[str] in choices:  # msgspec knows no paths, so they are kept as text
            wanted = str | None if type(None) in choices else str
            value = os.fspath(value) if isinstance(value, os.PathLike) else value
        try:
            converted[name] = msgspec.convert(value, wanted, strict=False)
        except msgspec.ValidationError as error:
            cause = str(error).replace("`", "").replace(" | null", "")
            if cause.endswith(", got str"):  # as all from a command line is
                cause = cause.removesuffix("str") + repr(value)
            raise InputError(f"{kind} {name}: {cause[0].lower()}{cause[1:]}") from None
    return record(**converted)
