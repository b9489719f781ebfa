from pathlib import Path
from typing import Any

import click

from evofarm.commands.dnm import common
from evofarm.commands.flags import json_flag
from evofarm.commands.output import notify, print_csv, print_json


@click.command()
@click.argument("model_file", metavar="MODEL", type=click.Path(path_type=Path))
@common.table_options
@json_flag
def predict(model_file: Path, as_json: bool, **options: Any) -> None:
    """Predict each row of a CSV file. Prints CSV, with the row's line in the file."""
    from evo_lab.dendritic.model import read_model
    from evo_lab.dendritic.sheets import columns_for

    model = read_model(model_file)
    sheet = common.sheet_of(options, *model.columns)
    found = model.predict(columns_for(model, sheet), notify)
    table: dict[str, list[Any]] = {"line": sheet.lines.tolist()}
    if model.classes:
        table["prediction"] = [model.classes[place] for place in found.argmax(axis=1).tolist()]
        table["probability"] = found.max(axis=1).round(6).tolist()
    else:
        table["prediction"] = found.tolist()
    rows = zip(*table.values(), strict=True)
    if not as_json:
        print_csv(list(table), rows)
        return
    for cells, shares in zip(rows, found.round(6).tolist(), strict=True):
        row = dict(zip(table, cells, strict=True))
        if model.classes:
            row["probabilities"] = dict(zip(map(str, model.classes), shares, strict=True))
        print_json(row)
