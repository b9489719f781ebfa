import sys
from pathlib import Path

import click

from evofarm.commands.flags import config_argument, flags, given, json_flag
from evofarm.commands.output import print_json
from evofarm.options import BROKER, DATA, make_options
from evofarm.summary import escaped


@click.command()
@config_argument
@flags(*DATA[:3], *BROKER, "device", "slots", "gpu_memory", "out")
@json_flag
def doctor(config: Path | None, as_json: bool, **values: object) -> None:
    """Check the broker, its settings, the devices, the data and the disk.

    Each GPU runs its self-check, and is timed.
    """
    options = make_options(given(values), config)
    from evofarm.doctor import examine

    failed = False
    for found in examine(
        options, dataset_named=bool(config or values["dataset"] or values["data_dir"])
    ):
        failed |= found.level == "problem"
        if as_json:
            print_json(found._asdict())
        else:
            click.echo(escaped(f"{found.level:8} {found.topic}: {found.finding}"))
            if found.remedy:
                click.echo(f"{'':8} {found.remedy}")
    sys.exit(int(failed))
