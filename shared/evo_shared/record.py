"""The base of every value that is stored or sent."""

from msgspec import Struct


class Record(Struct, frozen=True, forbid_unknown_fields=True):
    """An immutable value whose types and ranges are checked whenever it is decoded."""
