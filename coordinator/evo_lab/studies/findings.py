"""What a study shows, and the files that show it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from evo_coordinator.report.page import write_page
from evo_coordinator.report.tables import Column, Table, latex, write_csv
from evo_lab.studies.results import Results


class Chart(NamedTuple):
    title: str
    draw: Callable[[], str]  # safe SVG as Markup; nothing, for a chart that is to be left out
    note: str = ""


class Section(NamedTuple):
    title: str
    note: str = ""
    tables: Sequence[Table] = ()
    charts: Sequence[Chart] = ()


class Findings(NamedTuple):
    title: str
    subtitle: str
    sections: Sequence[Section]

    @property
    def tables(self) -> list[Table]:
        return [table for section in self.sections for table in section.tables]

    def latex(self) -> str:
        return "\n".join([r"% \usepackage{booktabs,longtable}", *map(latex, self.tables)])

    def write_page(self, target: Path) -> None:
        write_page(target, "study.html", {"findings": self}, package="evo_lab")


def publish(folder: Path, findings: Findings, results: Results) -> None:
    """The page, the tables as LaTeX and as CSV, and every run's figures as runs.csv."""
    runs = [
        (problem, method, number, run.figures)
        for problem, methods in results.items()
        for method, cell in methods.items()
        for number, run in enumerate(cell)
    ]
    names = list(dict.fromkeys(name for *_, figures in runs for name in figures))
    rows = [(*key, *map(figures.get, names)) for *key, figures in runs]
    every_run = Table("runs", [Column(name) for name in ("problem", "method", "run", *names)], rows)
    for table in every_run, *findings.tables:
        with (folder / f"{table.name}.csv").open("w", encoding="utf-8", newline="") as file:
            write_csv(file, table.header, table.rows)
    (folder / "tables.tex").write_text(findings.latex(), "utf-8")
    findings.write_page(folder / "report.html")
