"""Command-line options, made from records' fields. A command gets only those that were given."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import click
from msgspec import Meta, Struct

from evo_shared.checking import checked
from evofarm.options import Options

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R", bound=Struct)

run_argument = click.argument("run", type=click.Path(path_type=Path))
config_argument = click.argument("config", type=click.Path(path_type=Path), required=False)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@cache
def descriptions(record: type[Struct] = Options) -> dict[str, Meta]:
    hints = get_type_hints(record, include_extras=True).items()
    return {name: hint.__metadata__[-1] for name, hint in hints if hasattr(hint, "__metadata__")}


def stacked(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def flags(*names: str, **other_help: str) -> Callable[[F], F]:
    """Fields of `Options` by name. A keyword gives one its own help, with no default shown."""
    named = *other_help, *names
    return stacked(*(_flag(Options, n, f"EVO_{n.upper()}", other_help.get(n)) for n in named))


def record_flags(record: type[Struct]) -> Callable[[F], F]:
    """Each described field. `record_of` checks their values."""
    return stacked(*(_flag(record, name) for name in descriptions(record)))


def record_of(record: type[R], values: Mapping[str, object]) -> R:
    return checked(
        given({name: values[name] for name in record.__struct_fields__}), record, "option"
    )


def _flag(
    record: type[Struct], name: str, variable: str | None = None, help: str | None = None
) -> Callable[[F], F]:
    about, default = descriptions(record)[name], getattr(record(), name)
    flag, by_type = name.replace("_", "-"), {str: "NAME", float: "F"}.get(type(default), "N")
    metavar = (about.extra or {}).get("metavar", by_type)
    shown = "" if default is None or default is True else f"  [default: {default}]"
    return click.option(
        f"--{flag}" if metavar else f"--{flag}/--no-{flag}",
        default=None,
        envvar=variable,
        metavar=metavar,
        help=help or f"{about.description}{shown}",
    )


def pairs(flag: str, name: str, about: str, metavar: str = "NAME=VALUE") -> Callable[[F], F]:
    """An option that may be repeated, and reaches the command as a dictionary."""

    def as_dict(_: click.Context, __: click.Parameter, texts: Iterable[str]) -> dict[str, str]:
        return dict(text.partition("=")[::2] for text in texts)

    return click.option(flag, name, multiple=True, callback=as_dict, metavar=metavar, help=about)


def given(values: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}
