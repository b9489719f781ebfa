from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evo_coordinator.words import counted
from evo_lab.dendritic.settings import FitSettings
from evofarm.commands.dnm import common
from evofarm.commands.flags import json_flag, record_flags, record_of
from evofarm.commands.output import notify, print_json
from evofarm.summary import escaped

if TYPE_CHECKING:
    from evo_lab.dendritic.examples import Kind


@click.command()
@common.learning_options
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="By default, text and up to 20 different whole numbers are classes.",
)
@click.option(
    "--test-fraction",
    default=0.3,
    metavar="F",
    help="The share of rows held out for the scores; 0 trains on all.  [default: 0.3]",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="MODEL.json",
    help="The drawing goes beside it, as .svg.  [default: TABLE-model.json]",
)
@click.option("--overwrite", is_flag=True, help="Replace the model and drawing if they exist.")
@json_flag
@common.table_options
@record_flags(FitSettings)
def fit(
    target: str,
    task: "Kind | None",
    test_fraction: float,
    out: Path | None,
    overwrite: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Train on a CSV file, score beside plain baselines, and save the model and its drawing."""
    from evo_lab.dendritic.examples import examples_in
    from evo_lab.dendritic.saving import require_free, save_model

    settings = record_of(FitSettings, options)
    out = out or Path(f"{options['table'].stem}-model.json")
    require_free(out, overwrite)
    sheet = common.sheet_of(options, target)
    examples = examples_in(sheet, target, task, options["ignore"], options["keep"], notify)
    train, test = examples.split(test_fraction, settings.seed)
    goal = f"{len(train.classes):,} classes" if train.classes else "a number"
    notify(
        f"Learning {train.target!r} ({goal}) from {counted(len(train.columns), 'column')} "
        f"({len(train.text):,} of text) and {counted(len(train), 'row')}."
    )

    from evo_lab.dendritic.fitting import fit_model
    from evo_lab.dendritic.rules import describe
    from evo_lab.dendritic.scores import held_out_scores

    model = fit_model(train, settings, jobs=-1)
    drawing = save_model(model, out, overwrite)
    notify(f"Wrote {out} and {drawing}")
    scores = held_out_scores(model, train, test) if len(test) else {}
    if as_json:
        sizes = {"training_rows": len(train), "test_rows": len(test)}
        files = {"model": str(out), "drawing": str(drawing)}
        print_json(
            {"target": model.target, "classes": model.classes, **sizes, "scores": scores, **files}
        )
        return
    click.echo("\n".join(map(escaped, describe(model))))
    if scores:
        click.echo(f"\nOn {counted(len(test), 'held-out row')}:")
        common.print_scores(scores)
