import json
from pathlib import Path

import click

from evo_coordinator.words import quoted
from evo_shared.errors import InputError
from evofarm.commands.flags import descriptions
from evofarm.options import Options

_HEADER = """\
# Run this with `evo-coord start {name}`. Remove the # before a line to change it.
# Each line shows the default or, where there is none, an example.
# Paths are relative to where the command is run.
"""


@click.command()
@click.argument("config", type=click.Path(path_type=Path), default="evofarm.toml")
def init(config: Path) -> None:
    """Write a commented configuration, by default evofarm.toml."""
    entries = []
    for name, about in descriptions().items():
        value = (about.extra or {})["example"] or getattr(Options(), name)
        if isinstance(value, dict):
            lines = [f"[{name}]", *(f"{key} = {json.dumps(item)}" for key, item in value.items())]
        else:
            lines = [f"{name} = {json.dumps(value)}"]
        entries.append("\n".join([f"## {about.description}", *(f"# {line}" for line in lines)]))
    try:
        with config.open("x", encoding="utf-8") as file:
            file.write("\n\n".join([_HEADER.format(name=quoted(config)).rstrip(), *entries]) + "\n")
    except FileExistsError:
        raise InputError(f"{config} exists already; name another file") from None
    click.echo(config)
