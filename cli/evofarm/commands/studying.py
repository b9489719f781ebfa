"""What the commands that run studies share: their options, and their results on stdout."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evofarm.commands.flags import stacked
from evofarm.commands.output import notify, print_csv, print_table
from evofarm.summary import escaped

if TYPE_CHECKING:
    from evo_lab.studies.findings import Findings

format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "latex"]),
    default="table",
    help="What to print. csv is the first table.  [default: table]",
)


study_options = stacked(
    click.option(
        "--out",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="A new folder, or a study's to continue it. By default, runs/COMMAND-DATE-TIME.",
    ),
    click.option(
        "--workers",
        type=click.IntRange(1, 1024),
        metavar="N",
        help="Processes. By default, one per core.",
    ),
    format_option,
)


@contextmanager
def study_folder(out: Path | None, command: str) -> Iterator[Path]:
    """Says where the results are, or how to continue."""
    from evo_coordinator.store.folder import new_dated_folder

    folder = out or new_dated_folder(f"{command}-")
    try:
        yield folder
    except KeyboardInterrupt:
        again = f"--out {shlex.quote(str(folder))}"
        notify(f"Stopped. To continue, run the command with {again}")
        raise
    finally:
        if not out:
            with suppress(OSError):  # only what bad input left empty goes
                folder.rmdir()
                folder.parent.rmdir()
    notify(f"The report, CSV and LaTeX are in {folder}")


def print_findings(findings: "Findings", form: str) -> None:
    if form == "csv":
        print_csv(findings.tables[0].header, findings.tables[0].rows)
    elif form == "latex":
        click.echo(findings.latex(), nl=False)
    else:
        click.echo(escaped(f"{findings.title}: {findings.subtitle}"))
        for table in findings.tables:
            click.echo("\n" + escaped(table.title))
            print_table([escaped(title) for title in table.header], table.worded())
            if table.note:
                click.echo(click.wrap_text(escaped(table.note), 100))
