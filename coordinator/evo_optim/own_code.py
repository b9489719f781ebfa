"""A researcher's own code, named as module:name. Only the coordinator's machine ever loads it."""

import hashlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from evo_shared.checking import unknown
from evo_shared.errors import EvofarmError, InputError


def is_own(name: str) -> bool:
    return ":" in name


def load(name: str) -> Any:
    """The module may be installed, on PYTHONPATH or in the working directory."""
    module_name, _, attribute = name.partition(":")
    if not all(part.isidentifier() for part in [*module_name.split("."), attribute]):
        raise InputError(f"{name!r} is not like module:name; for mine.py, the module is mine")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that a stray random.py hides nothing
    with blamed(f"importing {module_name}"):
        module = import_module(module_name)
    if not hasattr(module, attribute):
        public = [known for known in vars(module) if not known.startswith("_")]
        raise unknown(f"name in {module_name}:", attribute, public)
    return getattr(module, attribute)


@contextmanager
def blamed(what: str) -> Iterator[None]:
    """One line in place of a traceback. It points to the last line that is not a library's."""
    try:
        yield
    except EvofarmError:
        raise
    except (Exception, SystemExit) as error:
        ours = (str(Path(__file__).parents[1] / name) for name in ("evo_optim", "evo_lab"))
        libraries = (sys.prefix, sys.base_prefix, "<", *ours)
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not frame.filename.startswith(libraries)]
        place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
        raise InputError(f"{what} raised {type(error).__name__}: {error}{place}") from error


def fingerprint(name: str) -> str:
    """Of the module's file, so that a study does not mix the results of two versions."""
    load(name)
    file = getattr(sys.modules[name.partition(":")[0]], "__file__", None)
    return hashlib.sha256(Path(file).read_bytes() if file else b"").hexdigest()[:12]
