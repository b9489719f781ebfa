from pathlib import Path

import click

from evo_lab.dendritic.settings import GRADIENT_DESCENT, Budget, Hyperparameters
from evofarm.commands.flags import record_flags, record_of
from evofarm.commands.output import notify
from evofarm.commands.studying import listed, number, print_findings, study_folder, study_options

_PAPER = ["dsnde", "de", "jade", "shade", "bbo", GRADIENT_DESCENT]


@click.command()
@click.option(
    "--data-dir",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Where the six data files are. A task that lacks its file is not run.",
)
@listed("--tasks", "NAME,...", "Such as heart,cancer.  [default: all]")
@listed("--algorithms", "NAME,...", f"The first meets the others.  [default: {','.join(_PAPER)}]")
@number("--runs", 1, 100_000, 51, "Of each algorithm on each task.")
@record_flags(Budget)
@record_flags(Hyperparameters)
@study_options
def study(
    data_dir: Path | None,
    tasks: list[str],
    algorithms: list[str],
    runs: int,
    out: Path | None,
    workers: int | None,
    form: str,
    **options: object,
) -> None:
    """Repeat the DSNDE paper's comparison of training algorithms on its 14 tasks."""
    hyper, budget = record_of(Hyperparameters, options), record_of(Budget, options)

    from evo_lab.studies import dendritic
    from evo_lab.studies.dendritic_runs import Runner

    runner = Runner(data_dir, hyper, budget)
    with study_folder(out, "dnm") as folder:
        findings = dendritic.study(
            folder, runner, tasks, algorithms or _PAPER, runs, workers, notify
        )
        print_findings(findings, form)
