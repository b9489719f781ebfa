from pathlib import Path

import click

from evofarm.api import Run
from evofarm.commands.flags import json_flag, run_argument
from evofarm.commands.output import print_json
from evofarm.summary import describe


@click.command()
@run_argument
@json_flag
def status(run: Path, as_json: bool) -> None:
    """Show where a run stands, its model and its best trial."""
    found = Run(run).status()
    if as_json:
        print_json(found)
    else:
        click.echo("\n".join(describe(found)))
