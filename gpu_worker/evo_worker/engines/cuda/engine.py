"""A GPU as an engine: its settings, and a stream and memory for each job."""

import os
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import torch
from torch import Tensor, cuda

from evo_shared.protocol.job import Job
from evo_worker.engines.base import Beat, Equip, Stepper
from evo_worker.engines.cuda.admission import Admission, job_bytes
from evo_worker.engines.cuda.graphs import Graphs
from evo_worker.engines.cuda.queued import QueuedStepper
from evo_worker.engines.cuda.unrolled import unrolled
from evo_worker.engines.eager import EagerLearner
from evo_worker.models.cnn import Network
from evo_worker.training.resident import ResidentDataset

# Of the room. Finished jobs' graphs hold their memory until torch's cache is emptied.
CACHE_SHARE = 0.25


class CudaEngine:
    def __init__(self, device: torch.device, memory: int | None, graphs: bool) -> None:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # repeatable across streams
        os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")  # or streams share 8 queues
        torch.backends.cudnn.deterministic = True
        torch.backends.cudnn.benchmark = False
        # These hold for every thread, so no job may change them. Only scoring convolves in float32.
        torch.backends.cudnn.conv.fp32_precision = "ieee"  # type: ignore[attr-defined]
        torch.backends.cudnn.rnn.fp32_precision = "tf32"  # type: ignore[attr-defined]
        cuda.set_device(device)
        properties = cuda.get_device_properties(device)
        self.device, self.name, self.graphs = device, properties.name, graphs
        self.bfloat16: bool = properties.major >= 8  # older GPUs emulate it, slowly
        self._cap: int = min(memory or properties.total_memory, properties.total_memory)
        cuda.set_per_process_memory_fraction(self._cap / properties.total_memory, device)
        self._admission = Admission(lambda: int((1 - CACHE_SHARE) * self._room()))
        self._slot = threading.local()

    def _room(self) -> int:
        """What this process may use now. Somebody else may be filling the GPU."""
        free: int = cuda.mem_get_info(self.device)[0]
        return min(self._cap, free + cuda.memory_reserved(self.device))

    @contextmanager
    def admit(self, job: Job, data: ResidentDataset, beat: Beat) -> Iterator[Equip]:
        if not hasattr(self._slot, "stream"):
            # torch hands out 32 streams in turn, so a new one for each job would be shared in time.
            cuda.set_device(self.device)
            self._slot.stream = cuda.Stream(self.device)  # type: ignore[no-untyped-call]
        with (
            self._admission.granted(job_bytes(job, len(data.train.labels)), data.bytes, beat),
            cuda.stream(self._slot.stream),
            # Otherwise all jobs' backward passes would queue for autograd's one thread.
            torch.autograd.set_multithreading_enabled(False),
            closing(Graphs(self.graphs, int(CACHE_SHARE * self._room()))) as graphs,
        ):

            def equip(network: Network, class_weights: Tensor, seed: int) -> Stepper:
                learner = EagerLearner(network, class_weights, seed, self.bfloat16, capturable=True)
                return QueuedStepper(learner, data, graphs)

            yield equip

    def in_float32(self, network: Network) -> Network:
        return unrolled(network).eval()
