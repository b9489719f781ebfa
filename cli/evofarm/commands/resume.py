from pathlib import Path

import click

from evofarm.api import Run
from evofarm.commands.flags import flags, given, run_argument
from evofarm.commands.output import print_ending
from evofarm.options import FARM, METRICS


@click.command()
@run_argument
@flags(
    *FARM,
    *METRICS,
    generations="Move the stop to generation N. The algorithm's schedules keep their length.",
    patience="Change how many generations without improvement end the search; 0 never does.",
    time="Go on for so much more time, final stage included.",
)
@click.option(
    "--algorithm", metavar="module:Name", help="Your own, which is imported only if named again."
)
def resume(run: Path, **values: object) -> None:
    """Continue a run on the farm that it had, training nothing twice."""
    print_ending(Run(run).resume(**given(values)))
