from pathlib import Path

import click
from msgspec.structs import astuple

from evofarm import api
from evofarm.commands.flags import json_flag, run_argument
from evofarm.commands.output import print_csv, print_json
from evofarm.summary import escaped


@click.command()
@run_argument
@click.argument("images", nargs=-1, required=True, metavar="IMAGE...")
@json_flag
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
def predict(run: Path, images: tuple[str, ...], as_json: bool, as_csv: bool) -> None:
    """Label image files, or all images in folders. RUN may also be an exported model's folder."""
    from evo_shared.model import CARD_FILE, WEIGHTS_FILE

    is_model = any((run / name).exists() for name in (CARD_FILE, WEIGHTS_FILE))
    predictions = api.predict(run, images) if is_model else api.Run(run).predict(images)
    if as_csv:
        print_csv(["file", "label", "probability"], map(astuple, predictions))
        return
    for found in predictions:
        if as_json:
            print_json(found)
        else:
            click.echo(f"{escaped(found.file)}\t{escaped(found.label)}\t{found.probability:.4f}")
