"""Tells a worker that can train nothing from one that cannot hold one run's dataset."""

import tempfile
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from evo_shared.process.supervisor import KeepGoing, Supervisor
from evo_shared.protocol.dataset import Dataset, Split
from evo_shared.protocol.fault import Fault
from evo_shared.protocol.job import Job, control_job


def trains_on_tiny_data(supervisor: Supervisor, like: Job, keep_going: KeepGoing) -> bool:
    split = Split(np.zeros((100, 8, 8, 1), np.uint8), np.arange(100) % 2)
    dataset = Dataset.of(("a", "b"), split, split, split)
    try:
        with tempfile.TemporaryDirectory() as folder:
            digest = dataset.save(file := Path(folder, "dataset.npz"))
            job = replace(control_job(like), dataset=digest, shape=dataset.info.shape, fraction=1.0)
            return not isinstance(supervisor.run(job, str(file), True, keep_going), Fault)
    except OSError:
        return False
