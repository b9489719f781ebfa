from typing import Any

import click

from evo_coordinator.words import counted
from evo_lab.dendritic.settings import FitSettings, Window
from evofarm.commands.dnm import common
from evofarm.commands.flags import json_flag, record_flags, record_of
from evofarm.commands.output import notify, print_csv, print_json, print_table


@click.command()
@common.learning_options
@record_flags(Window)
@json_flag
@click.option("--csv", "as_csv", is_flag=True, help="Print each test row's forecasts.")
@common.table_options
@record_flags(FitSettings)
def forecast(target: str, as_json: bool, as_csv: bool, **options: Any) -> None:
    """Forecast a column from earlier rows, and score that on an expanding window."""
    window, settings = record_of(Window, options), record_of(FitSettings, options)
    sheet = common.sheet_of(options, target)

    from evo_lab.dendritic import forecasting

    found = forecasting.forecast(
        sheet, target, options["ignore"], options["keep"], window, settings, notify
    )
    pooled = found.scores(window.mape_above)
    folds = {n: found.scores(window.mape_above, n) for n in sorted(set(found.folds.tolist()))}
    counted_rows = int((abs(found.actual) > window.mape_above).sum())
    if as_json:
        sizes = {"test_rows": len(found.actual), "mape_rows": counted_rows}
        print_json({**sizes, "pooled": pooled, "folds": folds, "next": found.next})
    elif as_csv:
        table = {"line": found.lines, "fold": found.folds, "actual": found.actual} | found.by_model
        print_csv(list(table), zip(*(column.tolist() for column in table.values()), strict=True))
    else:
        click.echo("RMSE of each fold:")
        print_table(
            ["fold", *pooled],
            ([n, *(common.worded("", s["rmse"]) for s in by.values())] for n, by in folds.items()),
        )
        click.echo(
            f"\nPooled over {counted(len(found.actual), 'row')}; "
            f"MAPE over the {counted_rows:,} of a size above {window.mape_above:g}:"
        )
        common.print_scores(pooled)
        click.echo(f"\n{counted(window.horizon, 'row')} after the last value:")
        print_table(["model", "forecast"], ([m, f"{v:.6g}"] for m, v in found.next.items()))
