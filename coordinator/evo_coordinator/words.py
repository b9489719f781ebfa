"""Figures as people read them, on a terminal or in a report."""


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
