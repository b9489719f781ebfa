from contextlib import closing

import click
from msgspec.structs import asdict

from evo_coordinator.words import duration
from evofarm.commands.flags import flags, given, json_flag
from evofarm.commands.output import print_json, print_table
from evofarm.options import BROKER, make_options
from evofarm.summary import escaped


@click.command()
@flags(*BROKER)
@json_flag
def workers(as_json: bool, **values: object) -> None:
    """List the farm's workers and runs, and say why a worker takes no job."""
    options = make_options(given(values))
    if not options.broker:
        raise click.UsageError("name the farm with --broker or EVO_BROKER")
    from evo_shared.queue.broker import Broker
    from evo_shared.queue.registry import Registry, RunEntry, WorkerEntry

    with closing(Broker.parse(options.broker, options.password_file).connect()) as client:
        found = Registry(client, WorkerEntry).members()
        runs = [run for run in Registry(client, RunEntry).members() if run.present]
    problems = {worker.name: ". ".join(worker.problem) for worker in found if worker.problem}
    if as_json:
        listed = [asdict(worker) | {"problem": problems.get(worker.name)} for worker in found]
        print_json({"workers": listed, "runs": runs})
        return
    print_table(
        ["worker", "host", "device", "slots", "version", "last seen", "jobs"],
        (
            [
                *(worker.name, worker.host, worker.device, worker.slots),
                f"{worker.version} (trainer {worker.trainer})",
                f"{duration(worker.last_seen_seconds)} ago",
                ", ".join(worker.jobs) or "none",
            ]
            for worker in found
        ),
    )
    for name, problem in problems.items():
        click.echo(escaped(f"{name} {problem}"))
    if not found:
        click.echo("There is no worker. Run `evo-worker start --broker URL` for each device.")
    click.echo()
    print_table(
        ["run", "owner", "queued", "running", "folder"],
        (
            [run.name, f"{run.owner}@{run.host}", run.queued, run.running, run.folder]
            for run in runs
        ),
    )
