"""Runs a GPU's self-check, and times a usual network on it, in real training processes."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from evo_coordinator.data import load_dataset
from evo_shared.errors import FarmError
from evo_shared.process.messages import Setup
from evo_shared.process.supervisor import Supervisor
from evo_shared.protocol.architecture import Architecture, ConvLayer, HiddenLayer
from evo_shared.protocol.fault import Fault
from evo_shared.protocol.job import Job, Outcome

_NETWORK = Architecture(
    (ConvLayer(32, 5, "relu", 2), ConvLayer(64, 3, "relu", 2)),
    (HiddenLayer("dense", 256, "relu", "l2", 0.5),),
    batch_size=50,
    optimizer="adam",
    learning_rate=0.001,
)
_EPOCHS = 10


class Speed(NamedTuple):
    gpu: str
    slots: int
    images_per_second: float
    fallbacks: list[str]


def check_gpu(setup: Setup) -> tuple[Speed, Speed]:
    """As a worker would train, and eagerly with one slot."""
    dataset = load_dataset("mnist-sample").dataset
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "dataset.npz")
        job = Job(_NETWORK, dataset.save(file), dataset.info.shape, _EPOCHS, _EPOCHS, 1.0, seed=0)
        images, eager = _EPOCHS * dataset.info.size("train"), replace(setup, graphs=False, slots=1)
        return _speed(setup, job, str(file), images), _speed(eager, job, str(file), images)


def _speed(setup: Setup, job: Job, file: str, images: int) -> Speed:
    def train(job: Job) -> Outcome:
        before = supervisor.setup
        attempt = supervisor.run(job, file, False, lambda: True)
        if not isinstance(attempt, Fault):
            return attempt.outcome
        if attempt.kind == "returned" and supervisor.setup != before:
            return train(job)
        raise FarmError(f"{setup.device} cannot train: {attempt.summary}")

    with ThreadPoolExecutor(setup.slots) as pool, closing(Supervisor(setup)) as supervisor:
        list(pool.map(train, [replace(job, stop_epoch=1)] * setup.slots))  # each slot's start-up
        started = time.perf_counter()
        outcomes = list(pool.map(train, [job] * supervisor.slots))
        rate = len(outcomes) * images / (time.perf_counter() - started)
    return Speed(outcomes[0].device, supervisor.slots, rate, supervisor.fallbacks)
