"""Chooses the farm. Only here do the coordinator's farms meet the worker's trainer."""

import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import cycle, islice
from pathlib import Path

from evo_coordinator.farm.base import Farm
from evo_coordinator.farm.local import LocalFarm
from evo_shared.training.supervisor import Supervisor
from evo_worker.devices import resolve_devices
from evofarm.options import Options

TRAINER = "evo_worker.trainer:TorchTrainer"
OpenFarm = Callable[[str, Path, str], Farm]  # a run's name, its dataset file and that file's hash


def prepare_farm(options: Options, stack: ExitStack) -> OpenFarm:
    """Refuse a wrong broker or device now, and let local trainers load while the data is read."""
    if options.broker:
        from evo_coordinator.farm.celery_farm import CeleryFarm
        from evo_shared.queue.broker import Broker

        broker = Broker.parse(options.broker, options.password_file)
        broker.connect().close()
        return lambda *run: stack.enter_context(closing(CeleryFarm(broker, *run)))

    devices = resolve_devices(options.device)
    workers = options.workers or (_usable_cores() if devices == ["cpu"] else len(devices))
    supervisors = [
        stack.enter_context(closing(Supervisor(TRAINER, device, options.slots)))
        for device in islice(cycle(devices), workers)
    ]
    return lambda _, file, __: stack.enter_context(closing(LocalFarm(supervisors, file)))


def broker_without_password(options: Options) -> str | None:
    if not options.broker:
        return None
    from evo_shared.queue.broker import Broker

    return Broker.parse(options.broker, options.password_file).url


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
