"""What a training process runs: an engine for its device, and the datasets that it holds."""

import threading
from functools import lru_cache
from pathlib import Path

import torch

from evo_shared.protocol.dataset import Dataset
from evo_shared.protocol.job import Job, Trained
from evo_worker.engines.base import Beat, Engine
from evo_worker.memory import memory_errors
from evo_worker.training.loop import train_job
from evo_worker.training.resident import ResidentDataset

RESIDENT_DATASETS = 2


class TorchTrainer:
    """Trains jobs on one device. `train` may be called from several threads at once."""

    def __init__(
        self, device: str, memory: int | None = None, graphs: bool = True, slots: int = 1
    ) -> None:
        self._engine = engine = _engine(device, memory, graphs, slots)
        self._loading = threading.Lock()
        self._dataset = lru_cache(RESIDENT_DATASETS)(
            lambda digest, file: ResidentDataset(Dataset.load(Path(file)), engine.device)
        )

    def train(self, job: Job, dataset_file: str, beat: Beat) -> Trained:
        with memory_errors(self._engine.device):
            with self._loading:  # or each slot would load a copy
                data = self._dataset(job.dataset, dataset_file)
            return train_job(self._engine, job, data, beat)


def _engine(device: str, memory: int | None, graphs: bool, slots: int) -> Engine:
    """A GPU has no use for Numba, which is slow to import."""
    if device == "cpu":
        from evo_worker.engines.cpu import CpuEngine

        return CpuEngine()
    from evo_worker.engines.cuda.engine import CudaEngine
    from evo_worker.engines.cuda.self_check import self_check

    gpu = CudaEngine(torch.device(device), memory, graphs)
    self_check(gpu, slots)
    return gpu
