import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import msgspec

from evo_coordinator.words import percent
from evo_shared.protocol.fault import cause_in
from evofarm.commands.flags import run_argument
from evofarm.commands.output import print_csv, print_table


@click.command()
@run_argument
@click.option("--format", "form", type=click.Choice(["table", "csv", "jsonl"]), default="table")
@click.option("--final", is_flag=True, help="The final stage's trainings instead of the search's.")
def trials(run: Path, form: str, final: bool) -> None:
    """List the networks trained. CSV and JSON lines also hold workers' tracebacks."""
    rows = list(_rows(run, final))
    if form == "jsonl":
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(rows))
    elif form == "csv":
        nested = ("architecture", "faults")
        flat = [row | {k: msgspec.json.encode(row[k]).decode() for k in nested} for row in rows]
        print_csv(list(rows[0]) if rows else [], (row.values() for row in flat))
    else:
        step = "repeat" if final else "generation"
        columns = f"{step} error status epochs seconds elapsed worker architecture".split()
        print_table(columns, ([_shown(row, column) for column in columns] for row in rows))


def _shown(row: dict[str, Any], column: str) -> object:
    if column == "error":
        return percent(row[column])
    if column == "architecture":
        cause = cause_in(row["detail"])
        return row[column].describe() + (f"  ({cause})" if cause else "")
    return f"{row[column]:.1f}" if isinstance(row[column], float) else row[column]


def _rows(path: Path, final: bool) -> Iterator[dict[str, Any]]:
    from evo_coordinator.presets import PRESETS
    from evo_coordinator.store.folder import RunFolder

    with RunFolder(path).open() as run:
        found, faults = run.ledger.trials("final" if final else "search"), defaultdict(list)
        space = PRESETS[run.settings.preset].space
        for fault in run.ledger.faults():
            faults[fault.job].append(
                {"kind": fault.kind, "worker": fault.worker, "detail": fault.detail}
            )
    for trial in found:
        outcome = trial.outcome
        of_stage = {"repeat": trial.number, "test_error": outcome.test_error} if final else {}
        yield {
            "architecture": trial.architecture,
            "error": outcome.last_error,
            "status": outcome.status,
            "epochs": trial.epochs,
            "generation": trial.generation,
            **of_stage,
            "seconds": round(outcome.seconds, 3),
            "elapsed": trial.elapsed,
            "worker": trial.worker,
            "genome": space.to_gray(trial.architecture),
            "job": trial.job,
            "device": outcome.device,
            "precision": outcome.precision,
            "torch": outcome.torch,
            "detail": outcome.detail,
            "faults": faults.get(trial.job, []),
        }
