"""Fills a template, with its style and script inside, and writes it as one file."""

import base64
import errno
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

import jinja2
from markupsafe import Markup

from evo_coordinator import words
from evo_shared.errors import InputError
from evo_shared.files import replacing
from evo_shared.version import VERSION


def require_writable(target: Path) -> None:
    """A slip in --out must not replace a ledger or a picture."""
    if target.is_dir():
        raise InputError(f"{target} is a folder; --out names a file, such as report.html")
    if target.exists() and target.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{target} exists and is not an HTML file; choose another --out")


def write_page(
    target: Path,
    template: str,
    values: Mapping[str, object],
    *,
    private: bool = False,
    package: str = __package__,
) -> None:
    """The template is one of `package`, and may build on those here."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(list(map(jinja2.PackageLoader, (package, __package__)))),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        word.__name__: word for word in (words.percent, words.duration, words.number, words.counted)
    }
    script = _asset("page.js")
    environment.globals |= {
        "style": _asset("page.css"),
        "script": script,
        # The page's security policy lets this script run, and no other.
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "version": VERSION,
    }
    write_text(target, environment.get_template(template).render(values), private=private)


def write_text(target: Path, text: str, *, private: bool = False) -> None:
    """A reader sees the old file or the new one, never a part."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as draft:
            draft.touch(0o600 if private else 0o666)
            draft.write_text(text, "utf-8", errors="backslashreplace")  # for undecodable paths
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise  # not the user's mistake, and a search waits for space
        raise InputError(f"cannot write {target}: {error.strerror}") from error


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text("utf-8"))
