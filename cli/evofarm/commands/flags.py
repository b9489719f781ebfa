"""Command-line options, made from `Options`. A command gets only those that were given."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import click
from msgspec import Meta

from evofarm.options import Options

F = TypeVar("F", bound=Callable[..., Any])

run_argument = click.argument("run", type=click.Path(path_type=Path))
config_argument = click.argument("config", type=click.Path(path_type=Path), required=False)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@cache
def descriptions() -> dict[str, Meta]:
    hints = get_type_hints(Options, include_extras=True)
    return {name: hint.__metadata__[-1] for name, hint in hints.items()}


def flags(*names: str, **other_help: str) -> Callable[[F], F]:
    """Options by name. A keyword gives one a help text of its own, with no default shown."""

    def decorate(command: F) -> F:
        for name in reversed([*other_help, *names]):
            about, default = descriptions()[name], getattr(Options(), name)
            flag = name.replace("_", "-")
            metavar = (about.extra or {})["metavar"]
            shown = "" if default is None or default is True else f"  [default: {default}]"
            command = click.option(
                f"--{flag}" if metavar else f"--{flag}/--no-{flag}",
                default=None,
                envvar=f"EVO_{name.upper()}",
                metavar=metavar,
                help=other_help.get(name, f"{about.description}{shown}"),
            )(command)
        return command

    return decorate


def pairs(flag: str, name: str, about: str, metavar: str = "NAME=VALUE") -> Callable[[F], F]:
    """An option that may be repeated, and reaches the command as a dictionary."""

    def as_dict(_: click.Context, __: click.Parameter, texts: Iterable[str]) -> dict[str, str]:
        return dict(text.partition("=")[::2] for text in texts)

    return click.option(flag, name, multiple=True, callback=as_dict, metavar=metavar, help=about)


def given(values: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}
