"""The options and the output that the `dnm` commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evofarm.commands.flags import pairs, stacked
from evofarm.commands.output import notify, print_table

if TYPE_CHECKING:
    from evo_lab.dendritic.sheets import Sheet

_TITLES = {"balanced_accuracy": "balanced", "auc": "AUC", "r2": "R2", "accuracy": "accuracy"}


table_options = stacked(
    click.argument("table", type=click.Path(path_type=Path)),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether the first row holds headings. By default, told from the cells.",
    ),
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The decimal mark. By default, told from the cells.",
    ),
)
learning_options = stacked(
    click.option(
        "--target",
        required=True,
        metavar="COLUMN",
        help="What to predict: a heading, a column's number from 1, or last.",
    ),
    click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave it out. Repeatable."),
    click.option("--keep", multiple=True, metavar="COLUMN", help="Use it, if it looks like ids."),
    pairs("--parameter", "parameters", "A parameter of the algorithm. Repeatable."),
)


def sheet_of(options: Mapping[str, Any], *headings: str) -> "Sheet":
    from evo_lab.dendritic.sheets import read_sheet

    sheet = read_sheet(options["table"], headings, options["header"], options["decimal"])
    for note in sheet.notes:
        notify(note)
    return sheet


def print_scores(scores: Mapping[str, Mapping[str, float | None]]) -> None:
    titles = [_TITLES.get(name, name.upper()) for name in next(iter(scores.values()))]
    rows = ([name, *map(worded, found, found.values())] for name, found in scores.items())
    print_table(["model", *titles], rows)


def worded(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    if name == "mape":
        return f"{100 * value:.1f} %"
    if name in _TITLES:
        return f"{value:.3f}"
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
