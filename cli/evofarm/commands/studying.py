"""What the commands that run studies share: their options, and their results on stdout."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evo_optim import MAX_POPULATION
from evofarm.commands.flags import F, stacked
from evofarm.commands.output import notify, print_csv, print_table
from evofarm.summary import escaped

if TYPE_CHECKING:
    from evo_lab.studies.findings import Findings

MAX_DIMENSIONS = 2000
MAX_EVALUATIONS = 10**9


def number(flag: str, low: int, high: int, default: int | None, about: str) -> Callable[[F], F]:
    kind = click.IntRange(low, high)
    return click.option(
        flag, type=kind, default=default, show_default=True, metavar="N", help=about
    )


def listed(flag: str, metavar: str, about: str, each: Any = click.STRING) -> Callable[[F], F]:
    """It takes commas, and may be repeated."""

    def split(context: click.Context, option: click.Parameter, texts: Iterable[str]) -> list[Any]:
        words = [word.strip() for text in texts for word in text.split(",")]
        return [each(word, option, context) for word in words]

    return click.option(flag, multiple=True, callback=split, metavar=metavar, help=about)


def dimensions(default: str) -> Callable[[F], F]:
    about = f"Of each function, up to {MAX_DIMENSIONS}.  [default: {default}]"
    return listed("--dimensions", "N,...", about, click.IntRange(1, MAX_DIMENSIONS))


def population(default: int) -> Callable[[F], F]:
    return number("--population", 2, MAX_POPULATION, default, "Points in each generation.")


# What `Task` takes under the same names, and --seed.
task_options = stacked(
    click.option(
        "--bounds",
        type=(float, float),
        metavar="LOW HIGH",
        help="The box of every function but the spring. Your own function needs one.",
    ),
    click.option("--vectorized", is_flag=True, help="Your function takes one point per row."),
    click.option("--shift", is_flag=True, help="Move each optimum to a random place."),
    click.option("--rotate", is_flag=True, help="Turn each function about its optimum."),
    number("--seed", 0, 2**62, 0, "Decides every run, shift and rotation."),
)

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
