"""Chooses the farm. Only here do the coordinator's farms meet the worker's trainer."""

import logging
from contextlib import ExitStack, closing
from itertools import cycle, islice
from pathlib import Path

from evo_coordinator.farm.base import Farm, OpenFarm
from evo_coordinator.farm.local import LocalFarm
from evo_shared.process.machine import usable_cores, usable_memory
from evo_shared.process.messages import Setup
from evo_shared.process.supervisor import Supervisor
from evo_worker.engines.devices import resolve_devices, slots_on
from evofarm.options import Options

log = logging.getLogger(__name__)
TRAINER = "evo_worker.training.trainer:TorchTrainer"
PROCESS_BYTES = 800_000_000  # of a training process, besides its dataset


def training_setup(device: str, options: Options) -> Setup:
    """Of a device's training process, for a local farm or a daemon."""
    memory = int(options.gpu_memory * 1e9) if options.gpu_memory else None
    return Setup(TRAINER, device, slots_on(device, options.slots), memory)


def prepare_farm(options: Options, stack: ExitStack) -> tuple[OpenFarm, str | None]:
    """Refuse a wrong broker or device now, and let local trainers load while the data is read.

    It also gives the broker's URL without its password.
    """
    if options.broker:
        from evo_coordinator.farm.celery_farm import CeleryFarm
        from evo_shared.queue.broker import Broker

        broker = Broker.parse(options.broker, options.password_file)
        broker.connect().close()

        def open_celery(run: str, dataset_file: Path, dataset: str) -> Farm:
            log.info("Farm: %s", broker.url)
            return stack.enter_context(closing(CeleryFarm(broker, run, dataset_file, dataset)))

        return open_celery, broker.url

    devices = resolve_devices(options.device, log.warning)
    wanted = options.workers or (usable_cores() if devices == ["cpu"] else len(devices))
    supervisors = [
        stack.enter_context(closing(Supervisor(training_setup(device, options))))
        for device in islice(cycle(devices), options.workers or _fitting(wanted, 0))
    ]

    def open_local(run: str, dataset_file: Path, dataset: str) -> Farm:
        workers = options.workers or _fitting(wanted, dataset_file.stat().st_size)
        if workers < wanted:
            log.info("Memory allows %d of %d workers; --workers overrides that.", workers, wanted)
        while len(supervisors) > workers:
            supervisors.pop().close()
        log.info("Farm: %d local worker(s) on %s", workers, ", ".join(devices[:workers]))
        return stack.enter_context(closing(LocalFarm(supervisors, dataset_file)))

    return open_local, None


def _fitting(workers: int, dataset_bytes: int) -> int:
    """As many as memory holds, with one share left for the coordinator and the rest."""
    shares = usable_memory() // (PROCESS_BYTES + dataset_bytes)
    return max(1, min(workers, shares - 1))
