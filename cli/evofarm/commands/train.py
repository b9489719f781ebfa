from contextlib import closing
from pathlib import Path

import click

from evo_coordinator.words import percent
from evofarm.commands.flags import flags, given, json_flag
from evofarm.commands.output import print_json
from evofarm.options import DATA, FARM, make_options


@click.command()
@click.argument("architectures", type=click.Path(path_type=Path, exists=True, dir_okay=False))
@flags(
    *DATA, "epochs", "fraction", "seed", *FARM, preset="fast or paper, for its epochs and fraction."
)
@click.option("--test", is_flag=True, help="Also give the test error.")
@json_flag
def train(architectures: Path, test: bool, as_json: bool, **values: object) -> None:
    """Train the networks of a file, and print a line for each, in order.

    Each line of ARCHITECTURES is a network's JSON, its Gray string, or a line of
    `evo-coord trials --format jsonl`.
    """
    options = make_options(given(values))
    from evofarm import training

    networks = training.read_architectures(architectures)
    with closing(training.train(networks, options, test)) as outcomes:
        for network, outcome in zip(networks, outcomes, strict=True):
            if as_json:
                fields = "error", "seconds", "status", "losses", "device", "precision", "detail"
                print_json(
                    {name: getattr(outcome, name) for name in fields + ("test_error",) * test}
                )
            else:
                score = outcome.status if outcome.error is None else percent(outcome.error)
                tested = f"  test {percent(outcome.test_error)}" if test else ""
                click.echo(f"{score:>9}{tested}  {outcome.seconds:7.1f} s  {network.describe()}")
