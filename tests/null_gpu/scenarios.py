"""What the tests do on the null GPU, each in its own process. The argument names one.

python -m tests.null_gpu python -m tests.null_gpu.scenarios random_networks
"""

import ctypes
import json
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import msgspec
import numpy as np
import torch

from evo_shared.protocol.architecture import Architecture
from evo_shared.protocol.dataset import Dataset, Split
from evo_shared.protocol.job import Job
from evo_worker.engines.cuda.engine import CudaEngine
from evo_worker.engines.cuda.self_check import self_check
from evo_worker.engines.eager import EagerLearner
from evo_worker.memory import memory_errors
from evo_worker.training.loop import train_job
from evo_worker.training.resident import ResidentDataset
from tests.worker.networks import small

NETWORKS = Path(__file__).parents[2] / "benchmarks/networks"
IMAGES = 630  # three steps and a partial one at the largest batch
null = ctypes.CDLL("libcuda.so.1")
gpu = CudaEngine(torch.device("cuda:0"), None, True)
split = Split(np.zeros((IMAGES, 28, 28, 1), np.uint8), np.arange(IMAGES) % 10)
data = ResidentDataset(Dataset.of(tuple("0123456789"), split, split, split), gpu.device)


def counts(*names):
    return {name: null.null_count(name.encode()) for name in names}


def train(network, beat=lambda: None, **fields):
    """Gives the nodes of its last graph."""
    with memory_errors(gpu.device):
        train_job(gpu, Job(network, "", data.shape, 2, 2, 1.0, seed=0, **fields), data, beat)
    return null.null_nodes()


def random_networks():
    """96 of the published space and then the fast preset's starting ones, on 8 slots."""
    self_check(gpu, slots=8)
    published, starts = (
        msgspec.json.Decoder(Architecture).decode_lines((NETWORKS / name).read_bytes())
        for name in ("fresh96.jsonl", "starts.jsonl")
    )
    with ThreadPoolExecutor(8) as pool:
        nodes = list(pool.map(train, published))
        list(pool.map(lambda network: train(network, weights=True, test=True), starts))
    sizes = {"networks": len(nodes), "mean nodes": statistics.mean(nodes)}
    return sizes | counts("illegal", "replays", "graphs", "graphs destroyed")


def recurrent_precision():
    """cuDNN's recurrent passes in a job that trains and is scored for storing, and in the last."""
    names = "recurrent with TF32", "recurrent without TF32"
    seen, in_float32 = [], gpu.in_float32
    with patch.object(gpu, "in_float32", lambda n: seen.append(counts(*names)) or in_float32(n)):
        train(small("lstm"), weights=True, test=True)
    return {"trained": seen[0], "scored": counts(*names)}


def capture_without_memory():
    step = EagerLearner.step

    def greedy(*given):
        loss = step(*given)
        if torch.cuda.is_current_stream_capturing():
            torch.empty(1 << 40, device="cuda")
        return loss

    try:
        with patch.object(EagerLearner, "step", greedy):
            train(small())
    except MemoryError:  # whose traceback is still alive here
        return counts("illegal", "graphs", "graphs destroyed")


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]()))
