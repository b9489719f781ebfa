from pathlib import Path

import click

from evo_coordinator.words import percent
from evofarm.api import Run
from evofarm.commands.flags import flags, given, json_flag, run_argument
from evofarm.commands.output import print_ending, print_json, print_table
from evofarm.options import FARM, METRICS


@click.command(context_settings={"show_default": True})
@run_argument
@click.option("--top", default=20, help="How many of the search's best networks take part.")
@click.option("--repeats", default=20, help="Seeds for each network.")
@click.option("--epochs", default=30, help="Epochs on the whole training split.")
@flags(*FARM, *METRICS)
@json_flag
def finalize(run: Path, top: int, repeats: int, epochs: int, as_json: bool, **farm: object) -> None:
    """Train the best networks again and again, choose by validation error, and keep a model.

    Run it again after an interruption, or with more repeats: nothing is trained twice.
    """
    finalized = Run(run).finalize(top, repeats, epochs, **given(farm))
    status = finalized.status()
    if as_json:
        print_json(status)
        return
    figures = ("mean", "std", "median", "minimum", "maximum")
    print_table(
        ["validation", "test mean", *figures[1:], "seeds", "failed", "architecture"],
        (
            [
                percent(finalist.validation.mean),
                *(percent(getattr(finalist.test, figure, None)) for figure in figures),
                *(len(finalist.jobs), finalist.failed, finalist.architecture.describe()),
            ]
            for finalist in status.finalists
        ),
    )
    click.echo()
    print_ending(finalized)
