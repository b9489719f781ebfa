from pathlib import Path

import click

from evofarm.api import Run
from evofarm.commands.output import notify
from evofarm.commands.studying import format_option, print_findings


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--out",
    metavar="FILE",
    help="Where to write it.  [default: RUN/report.html, or comparison.html]",
)
@click.option("--with-images", is_flag=True, help="Include your own pictures and their paths.")
@format_option
def report(runs: tuple[Path, ...], out: str | None, with_images: bool, form: str) -> None:
    """Write one HTML file that opens offline. The run may still be going.

    Several runs are compared by algorithm across their seeds, and the tables are printed.
    """
    if len(runs) == 1:
        if form != "table":
            raise click.UsageError("--format is for a comparison of several runs")
        click.echo(Run(runs[0]).report(out, with_images=with_images))
        return
    from evo_coordinator.report.page import require_writable
    from evo_lab.studies.searches import compare_searches

    target = Path(out or "comparison.html")
    require_writable(target)
    found = compare_searches(runs)
    found.write_page(target)
    print_findings(found, form)
    notify(f"The report is {target}")
