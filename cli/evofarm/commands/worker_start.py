import logging
from contextlib import closing
from pathlib import Path

import click

from evo_shared.errors import InputError
from evofarm.commands.flags import flags, given
from evofarm.options import make_options


@click.command(context_settings={"auto_envvar_prefix": "EVO", "show_default": True})
@flags(
    "password_file",
    "slots",
    "gpu_memory",
    "metrics_host",
    broker="The farm's Redis, as redis://host:6379/0 or rediss://.",
    device="cpu, or one GPU such as cuda:0. By default the first GPU, or else the CPU.",
    metrics_port="By default the first free port from 9810 plus the GPU's number.",
)
@click.option(
    "--cache-dir",
    type=click.Path(path_type=Path, file_okay=False),
    help="Where fetched datasets are kept. By default, in the user's cache folder.",
)
@click.option(
    "--cache-size", type=click.FloatRange(0, 1e6), default=20, metavar="GB", help="Their limit."
)
@click.option(
    "--lease",
    type=click.FloatRange(0.5, 600),
    default=10,
    metavar="SECONDS",
    help="How long after this worker falls silent its job goes to another.",
)
def start(cache_dir: Path | None, cache_size: float, lease: float, **values: object) -> None:
    """Serve one device until stopped. SIGTERM hands unfinished jobs back."""
    options = make_options(given(values))
    if not options.broker:
        raise click.UsageError("name the farm with --broker or EVO_BROKER")
    from platformdirs import user_cache_path

    from evo_shared.process.supervisor import Supervisor
    from evo_shared.queue.broker import Broker
    from evo_worker.daemon.service import serve
    from evo_worker.daemon.tasks import Worker
    from evo_worker.engines.devices import resolve_devices
    from evofarm import farms

    if "," in options.device:
        raise InputError("a worker serves one device; start one for each GPU")
    broker = Broker.parse(options.broker, options.password_file)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("evo_worker").setLevel(logging.INFO)
    device = resolve_devices(options.device, logging.warning)[0]
    cache = cache_dir or user_cache_path("evofarm") / "worker"
    with closing(Supervisor(farms.training_setup(device, options))) as supervisor:
        worker = Worker(broker.connect(), supervisor, cache, int(cache_size * 1e9), lease)
        serve(broker, worker, options.metrics_host, options.metrics_port)
