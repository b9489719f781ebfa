from pathlib import Path
from typing import Any

import click

from evo_shared.errors import InputError
from evofarm.commands import studying as shared
from evofarm.commands.flags import pairs
from evofarm.commands.output import notify

SAMPLERS = ("monte-carlo", "sobol")
PAPER_ITERATIONS = 1000


@click.command()
@click.option("--algorithm", default="firefly", show_default=True, metavar="NAME", help="To tune.")
@pairs(
    "--range",
    "spans",
    "A parameter to draw. By default, the paper's or every one with a narrow range.",
    "NAME=LOW:HIGH",
)
@pairs("--parameter", "parameter", "One to hold fixed.")
@shared.listed(
    "--sampler", "NAME,...", "monte-carlo, sobol or, by default, both.", click.Choice(SAMPLERS)
)
@shared.number("--samples", 1, 1024, 10, "Settings that each sampler draws.")
@shared.number("--runs", 1, 10_000, 1, "Of each setting on each function.")
@shared.number("--confirm", 1, 10_000, 10, "Fresh runs of the best setting and of the defaults.")
@shared.listed("--function", "NAME,...", "As for bench.  [default: rosenbrock,sphere,spring]")
@shared.dimensions("2 for those, else 20")
@shared.number(
    "--evaluations", 1, shared.MAX_EVALUATIONS, None, "Of each run. By default, 1,001 populations."
)
@shared.population(20)
@shared.task_options
@shared.study_options
def tune(
    algorithm: str,
    spans: dict[str, str],
    parameter: dict[str, str],
    sampler: list[str],
    confirm: int,
    function: list[str],
    dimensions: list[int],
    evaluations: int | None,
    out: Path | None,
    form: str,
    **rest: Any,
) -> None:
    """Find good parameters for an algorithm, and write them as TOML for start and bench.

    Without options this is the firefly paper's experiment.
    """
    ranges = {name: _ends(name, text) for name, text in spans.items()}
    from evo_lab.studies import tuning
    from evo_lab.studies.experiment import Method, Task, make_tasks
    from evo_lab.studies.findings import publish
    from evo_lab.studies.running import study_pool
    from evo_lab.studies.tuning_findings import findings

    base = Method(algorithm, parameter)
    ranges = ranges or dict(tuning.usual_ranges(base))
    budget = evaluations or (1 + PAPER_ITERATIONS) * rest["population"]
    more = {name: rest.pop(name) for name in ("shift", "rotate", "vectorized")}
    bounds = rest.pop("bounds")
    tasks: dict[str, Task] = {}
    sizes = dimensions or [20 if function else 2]
    for name, box in (dict.fromkeys(function) or tuning.PAPER_BOUNDS).items():
        tasks |= make_tasks([name], sizes, budget, bounds=bounds or box, **more)
    with shared.study_folder(out, "tune") as folder:
        rest |= {"samplers": sampler or SAMPLERS, "confirmations": confirm}
        with study_pool(rest.pop("workers")) as pool:
            tuned = tuning.tune(folder, base, ranges, tasks, pool=pool, **rest)
        (folder / "tuned.toml").write_text(tuned.toml(), "utf-8")
        found = findings(tuned, ranges, rest["runs"])
        results = {name: tuned.searched[name] | tuned.confirmed[name] for name in tasks}
        publish(folder, found, results)
        shared.print_findings(found, form)
    notify(f"The best setting is in {folder / 'tuned.toml'}. {tuned.verdict}")


def _ends(name: str, text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"option range: '{name}={text}' is not like theta=0.9:1") from None
    return low, high
