from pathlib import Path

import click

from evofarm.api import Run
from evofarm.commands.flags import run_argument


@click.command()
@run_argument
@click.option("--out", metavar="FILE", help="Where to write it.  [default: RUN/report.html]")
@click.option("--with-images", is_flag=True, help="Include your own pictures and their paths.")
def report(run: Path, out: str | None, with_images: bool) -> None:
    """Write one HTML file that opens offline. The run may still be going."""
    click.echo(Run(run).report(out, with_images=with_images))
