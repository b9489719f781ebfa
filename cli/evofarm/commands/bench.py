from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evo_shared.checking import unknown
from evo_shared.errors import InputError
from evofarm.commands import studying as shared
from evofarm.commands.flags import pairs
from evofarm.options import read_config

if TYPE_CHECKING:
    from evo_lab.studies.experiment import Method

PAPER_ALGORITHMS = ("mbo-abcfe", "mbo", "gcmbo")


@click.command()
@click.argument("configs", metavar="[CONFIG]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--paper", is_flag=True, help="The MBO-ABCFE paper's study: 20-D and 40-D, 50 runs.")
@shared.listed(
    "--algorithm", "NAME,...", "As for start, or module:Name.  [default: mbo-abcfe,mbo,gcmbo]"
)
@pairs("--parameter", "parameter", "Sets one.", "[ALGORITHM.]NAME=VALUE")
@shared.listed(
    "--function", "NAME,...", "Test functions, all 25, spring, or module:name.  [default: all]"
)
@shared.dimensions("20")
@shared.number("--runs", 1, 10_000, None, "Of each algorithm on each function: 20 by default.")
@shared.number(
    "--evaluations",
    *(1, shared.MAX_EVALUATIONS, None),
    "Of each run. By default 400 per dimension, and at least 8,000.",
)
@shared.population(50)
@shared.task_options
@shared.study_options
def bench(
    configs: tuple[Path, ...],
    paper: bool,
    algorithm: list[str],
    parameter: dict[str, str],
    function: list[str],
    dimensions: list[int],
    runs: int | None,
    population: int,
    seed: int,
    out: Path | None,
    workers: int | None,
    form: str,
    **task: Any,
) -> None:
    """Compare optimizers on test functions, at equal numbers of evaluations.

    Each CONFIG, such as `evo-coord tune` writes, is one more method. The first method is tested
    against the others. Try: evo-coord bench --algorithm de,pso --function rastrigin --shift
    """
    from evo_lab.studies.experiment import Experiment, make_tasks
    from evo_lab.studies.running import study_pool

    methods = _methods(configs, algorithm or (() if configs else PAPER_ALGORITHMS), parameter)
    tasks = make_tasks(function or ["all"], dimensions or ([20, 40] if paper else [20]), **task)
    experiment, runs = Experiment(tasks, methods, population, seed), runs or (50 if paper else 20)
    with shared.study_folder(out, "bench") as folder:
        with study_pool(workers) as pool:
            results = experiment.run(folder, "bench", runs, pool)
        from evo_lab.studies.bench import findings
        from evo_lab.studies.findings import publish

        found = findings(experiment, results, runs)
        publish(folder, found, results)
        shared.print_findings(found, form)


def _methods(
    configs: Sequence[Path], algorithms: Sequence[str], parameters: dict[str, str]
) -> "dict[str, Method]":
    from evo_lab.studies.experiment import Method

    methods = {}
    for config in configs:
        values: dict[str, Any] = read_config(config)
        if "algorithm" not in values:
            raise InputError(f'{config} names no algorithm; add a line like algorithm = "de"')
        if others := ", ".join(sorted(values.keys() - {"algorithm", "parameters"})):
            raise InputError(f"{config}: bench reads algorithm and [parameters], not {others}")
        methods[str(config)] = Method(values["algorithm"], values.get("parameters", {}))
    methods |= {name: Method(name, {}) for name in algorithms}
    for key, value in parameters.items():
        owner, _, name = key.rpartition(".")
        if not owner and len(methods) > 1:
            raise InputError(
                f"say whose parameter {name} is, as in {[*methods][-1]}.{name}={value}"
            )
        if owner and owner not in methods:
            raise unknown("method", owner, methods)
        methods[owner or next(iter(methods))].parameters[name] = value
    return methods
