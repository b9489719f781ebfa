from pathlib import Path

import click
from msgspec.structs import replace

from evofarm.api import Run
from evofarm.commands.flags import config_argument, flags, given, pairs
from evofarm.commands.output import print_ending
from evofarm.options import FARM, METRICS, Options, make_options


@click.command()
@config_argument
@flags(*(name for name in Options.__struct_fields__ if name not in ("parameters", "genes")))
@pairs("--parameter", "parameter", "One of the algorithm's.")
@pairs("--gene", "gene", "Keep a gene to these values.", "NAME=VALUE,...")
@click.option("--or-resume", is_flag=True, help="If --out holds a run, resume that one instead.")
def start(
    config: Path | None,
    parameter: dict[str, str],
    gene: dict[str, str],
    or_resume: bool,
    **values: object,
) -> None:
    """Search for a network, and end with a trained model and a report.

    Without options this is the published protocol on MNIST; --preset fast gives a better model
    in minutes. Options win over EVO_* variables, and those over the TOML file CONFIG, which
    `evo-coord init` writes.
    """
    options = make_options(given(values), config)
    genes = {name: text.split(",") for name, text in gene.items()}
    parameters = options.parameters | parameter
    options = replace(options, parameters=parameters, genes=options.gene_choices | genes)
    from evo_coordinator.store.folder import RunFolder
    from evo_optim.own_code import is_own
    from evofarm import wiring

    if or_resume and not options.out:
        raise click.UsageError("--or-resume needs --out")
    if or_resume and options.out and RunFolder(Path(options.out)).holds_run:
        own = ("algorithm",) * is_own(Run(options.out).status().algorithm)
        kept = {name: getattr(options, name) for name in FARM + METRICS + own}
        run = Run(options.out).resume(**kept)
    else:
        run = Run(wiring.start(options).path)
    print_ending(run)
