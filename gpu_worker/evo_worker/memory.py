"""The many ways in which torch and CUDA's libraries say that memory has run out."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_NO_MEMORY = re.compile(r"out of memory|allocate memory|ALLOC(ATION)?_FAILED")


@contextmanager
def memory_errors() -> Iterator[None]:
    """Raise each as a MemoryError, which is retried and never held against a candidate."""
    try:
        yield
    except RuntimeError as error:
        if _NO_MEMORY.search(str(error)):
            raise MemoryError(str(error).partition("\n")[0]) from error
        raise
