from pathlib import Path

import click

from evofarm.api import Run
from evofarm.commands.flags import run_argument


@click.command()
@run_argument
@click.option("--out", metavar="DIR", help="Where to write it.  [default: RUN/model]")
def export(run: Path, out: str | None) -> None:
    """Write the model as ONNX, and as safetensors with a JSON description."""
    from evo_shared.model import CARD_FILE, ONNX_FILE, WEIGHTS_FILE

    folder = Run(run).export(out)
    for name in CARD_FILE, ONNX_FILE, WEIGHTS_FILE:
        click.echo(folder / name)
