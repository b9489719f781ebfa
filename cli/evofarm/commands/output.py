"""Results on stdout, as a table, CSV or JSON, and notes on stderr."""

import sys
from collections.abc import Iterable, Sequence

import click
import msgspec

from evofarm.api import Run
from evofarm.summary import describe, escaped, next_steps


def notify(message: str) -> None:
    click.echo(escaped(message), err=True)


def print_json(value: object) -> None:
    click.echo(msgspec.json.encode(value))


def print_csv(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    from evo_coordinator.report.tables import write_csv

    write_csv(sys.stdout, columns, rows)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Unwrapped, so that it can be piped to grep, and quick for 100,000 rows."""
    cells = [columns, *([escaped(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    click.echo("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))


def print_ending(run: Run) -> None:
    status = run.status()
    report = run.path / "report.html"
    where = [escaped(f"Report:       {report}")] if report.exists() else []
    click.echo("\n".join([*describe(status), *where, *next_steps(status, run.path)]))
