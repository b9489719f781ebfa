"""CUDA graphs, the self-check and admission: on the stand-in, and on a GPU where there is one."""

import threading
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from pathlib import Path
from typing import get_args
from unittest.mock import patch

import msgspec
import numpy as np
import pytest
import torch
from msgspec.structs import replace
from torch.testing import assert_close

from evo_coordinator.data import load_dataset
from evo_coordinator.presets.paper_space import PAPER
from evo_shared.protocol.architecture import Architecture, ConvLayer, LayerKind, OptimizerName
from evo_shared.protocol.description import Shape
from evo_shared.protocol.fault import GraphsFailed, SlotsFailed
from evo_shared.protocol.job import Job
from evo_worker.engines.cpu import CpuEngine
from evo_worker.engines.cuda.admission import Admission, job_bytes
from evo_worker.engines.cuda.engine import CACHE_SHARE, CudaEngine
from evo_worker.engines.cuda.self_check import self_check
from evo_worker.engines.cuda.unrolled import unrolled
from evo_worker.engines.eager import EagerLearner
from evo_worker.engines.mixed_precision import MixedPrecision
from evo_worker.memory import memory_errors
from evo_worker.training.loop import train_job
from evo_worker.training.resident import ResidentDataset
from evo_worker.training.trainer import TorchTrainer
from tests.support.lab import ROOT, wait_for
from tests.support.samples import job_of
from tests.worker.gpus import GPUS, TapedGraph, gpu_named, needs_gpu, stand_in
from tests.worker.networks import batch, seeded, small

CPU, MNIST = torch.device("cpu"), Shape(28, 28, 1, 10)
LARGEST = ROOT / "benchmarks/networks/largest.jsonl"


@pytest.fixture(params=GPUS)
def make_gpu(request):
    with gpu_named(request.param) as make:
        yield make


@pytest.fixture(scope="module")
def digits():
    return load_dataset("mnist-sample", image_size=(12, 12)).dataset


def train(engine, dataset, architecture, images=190, **fields):
    data = ResidentDataset(dataset, engine.device)
    job = Job(architecture, "", data.shape, 2, 2, images / 5000, seed=1, weights=True, **fields)
    outcome, weights = train_job(engine, job, data, lambda: None)
    return outcome.losses, outcome.error, weights


def networks(file: Path):
    return msgspec.json.Decoder(Architecture).decode_lines(file.read_bytes())


def test_the_self_check_passes(make_gpu):
    gpu = make_gpu()
    with patch("evo_worker.engines.cuda.self_check.train_job", wraps=train_job) as trainings:
        self_check(gpu, slots=8)
    tried = [call.args[1].architecture for call in trainings.call_args_list if call.args[0].graphs]
    assert {network.optimizer for network in tried} == set(get_args(OptimizerName))
    assert {network.fc[0].kind for network in tried} == set(get_args(LayerKind))


@pytest.mark.parametrize("kind", get_args(LayerKind))
def test_graphs_give_the_eager_paths_result_to_the_bit(make_gpu, digits, kind):
    network = small(kind, 0.5, batch_size=4, schedule="cosine")  # two runs, and a partial batch
    assert train(make_gpu(), digits, network) == train(make_gpu(graphs=False), digits, network)


@pytest.mark.parametrize("optimizer", get_args(OptimizerName))
def test_a_gpus_losses_follow_a_cores(make_gpu, digits, optimizer):
    network = small(optimizer=optimizer, learning_rate=1e-3, schedule="one-cycle")
    gpu, core = make_gpu(), CpuEngine()
    gpu.bfloat16 = core.bfloat16 = False
    assert train(gpu, digits, network)[0] == pytest.approx(train(core, digits, network)[0], 1e-4)


def test_a_result_is_the_same_alone_and_beside_seven_others(make_gpu, digits):
    gpu, kinds = make_gpu(), get_args(LayerKind)
    eight = [small(kind, dropout) for kind in kinds for dropout in (0.2, 0.5)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda network: train(gpu, digits, network), eight))
    assert together == [train(gpu, digits, network) for network in eight]


def test_all_steps_but_the_first_of_each_kind_are_replayed(digits):
    graphs = []
    with stand_in(graph=lambda: graphs.append(TapedGraph()) or graphs[-1]):
        train(CudaEngine(CPU, None, True), digits, small())
    assert [graph.replays for graph in graphs] == [2 * 7 - 1, 2 * 1 - 1]


class FrozenMasks(TapedGraph):
    def replay(self):
        for place, (operation, _, _, result, grad_mode) in enumerate(self.tape):
            if "bernoulli" in str(operation):
                self.tape[place] = result.clone().clone, (), {}, result, grad_mode
        TapedGraph.replay(self)


class Refusing(TapedGraph):
    def capture_begin(self, *_, **__):
        raise RuntimeError("operation not permitted when stream is capturing")


class Failing(TapedGraph):
    def replay(self):
        raise RuntimeError("CUDA error: an illegal memory access")


@pytest.mark.parametrize(
    ("graph", "reason"),
    [(FrozenMasks, "differed on conv8"), (Refusing, "not permitted"), (Failing, "illegal")],
)
def test_the_self_check_refuses_graphs_that_go_wrong(graph, reason):
    with stand_in(graph=graph), patch("evo_worker.training.trainer.torch", device=lambda _: CPU):
        with pytest.raises(GraphsFailed, match=reason):
            TorchTrainer("cuda:0")
        TorchTrainer("cuda:0", graphs=False)


class Disturbed(TapedGraph):
    """Beside other jobs, its dropout masks stop changing."""

    def replay(self):
        alone = threading.current_thread() is threading.main_thread()
        (TapedGraph if alone else FrozenMasks).replay(self)


def test_the_self_check_refuses_slots_whose_jobs_disturb_each_other():
    with (
        stand_in(graph=Disturbed),
        patch("evo_worker.training.trainer.torch", device=lambda _: CPU),
    ):
        with pytest.raises(SlotsFailed, match="other jobs changed the result of conv8"):
            TorchTrainer("cuda:0", slots=2)
        TorchTrainer("cuda:0", slots=1)


@pytest.mark.parametrize("kind", get_args(LayerKind))
def test_unrolled_cells_give_the_networks_logits(kind):
    network, (images, _) = seeded(small(kind), MNIST).eval(), batch(5, MNIST)
    stored = list(network.state_dict())
    assert_close(unrolled(network)(images), network(images))
    assert list(network.state_dict()) == stored


@pytest.mark.parametrize("optimizer", get_args(OptimizerName))
def test_steps_in_bfloat16_follow_those_in_float32(optimizer):
    conv = (ConvLayer(6, 4, "relu", 2), ConvLayer(8, 3, "relu", 3, norm=True))
    network = small("lstm", conv=conv, optimizer=optimizer, learning_rate=1e-4)
    first, moves = seeded(network, MNIST), []
    for bfloat16 in False, True:
        learner = EagerLearner(seeded(network, MNIST), torch.ones(10), 0, bfloat16)
        for step in range(4):
            learner.step(*batch(25, MNIST, step))
        pairs = zip(learner.network().parameters(), first.parameters(), strict=True)
        moves.append([(after - before).detach() for after, before in pairs])
    for exact, rounded in zip(*moves, strict=True):
        assert rounded.dtype == torch.float32
        assert torch.cosine_similarity(rounded.flatten(), exact.flatten(), 0, 1e-20) > 0.7
        assert float(rounded.norm()) == pytest.approx(float(exact.norm()), 0.2)
    # The bfloat16 copies are those of the last update.
    images = batch(25, MNIST)[0]
    with torch.no_grad():
        fresh = MixedPrecision(deepcopy(learner.network().eval()), True).forward(images)
    assert torch.equal(learner.logits(images), fresh)


def test_a_step_that_waits_for_the_gpu_cannot_be_captured(digits):
    step = EagerLearner.step
    waiting = patch.object(EagerLearner, "step", lambda *given: float(step(*given)))
    with stand_in(), waiting, pytest.raises(GraphsFailed, match="could not be captured"):
        train(CudaEngine(CPU, None, True), digits, small())


def test_a_capture_in_a_poisoned_context_is_a_crash_and_without_memory_a_memory_error(digits):
    with stand_in(graph=Refusing) as cuda:
        gpu = CudaEngine(CPU, None, True)
        cuda.CUDAGraph = lambda: torch.empty(2**60)
        with pytest.raises(MemoryError):
            train(gpu, digits, small())
        cuda.CUDAGraph = Refusing
        cuda.current_stream().synchronize.side_effect = RuntimeError("an illegal memory access")
        with pytest.raises(RuntimeError, match="illegal"):
            train(gpu, digits, small())


@pytest.mark.parametrize(
    "text",
    [
        "CUDA out of memory. Tried to allocate 20.00 MiB",
        "CUDA error: out of memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
    ],
)
def test_each_librarys_lack_of_memory_is_a_memory_error(text):
    with pytest.raises(MemoryError), memory_errors(CPU):
        raise RuntimeError(text)


@pytest.mark.parametrize(("cap", "free", "at_once"), [(None, 8, 8), (2, 8, 3), (None, 1.3, 2)])
def test_the_cap_and_a_neighbours_memory_limit_the_jobs_at_once(digits, cap, free, at_once):
    inside, waiting, leave = set(), set(), threading.Event()
    data = ResidentDataset(digits, CPU)

    def hold(number):
        with gpu.admit(job_of(small()), data, lambda: waiting.add(number)):
            inside.add(number)
            leave.wait()

    sized = patch("evo_worker.engines.cuda.engine.job_bytes", return_value=450_000_000)
    with stand_in(8) as cuda, sized, ThreadPoolExecutor(8) as pool:
        cuda.mem_get_info.return_value = int(free * 1e9), int(8e9)
        gpu = CudaEngine(CPU, cap and int(cap * 1e9), True)
        held = pool.map(hold, range(8))
        try:
            wait_for(lambda: len(inside) >= at_once and len(inside | waiting) == 8, 20)
            assert len(inside) == at_once
        finally:
            leave.set()
        list(held)
        assert cuda.set_per_process_memory_fraction.call_args.args[0] == (cap or 8) / 8
    assert len(inside) == 8


def test_a_large_job_gets_its_turn_alone_and_a_waiting_one_can_be_cancelled():
    admission, order, waits = Admission(lambda: 100), [], set()

    def enter(name, need):
        with admission.granted(need, 0, lambda: waits.add(name)):
            order.append(name)

    def cancel():
        raise InterruptedError

    with ThreadPoolExecutor(2) as pool, admission.granted(10, 0, cancel):
        for name, need in ("large", 500), ("small", 10):
            pool.submit(enter, name, need)
            wait_for(lambda name=name: name in waits)
        with pytest.raises(InterruptedError), admission.granted(1, 0, cancel):
            pass
        assert order == []
    assert order == ["large", "small"]


def test_the_cache_is_emptied_only_once_it_outgrows_its_share(digits):
    with stand_in(8) as cuda:
        gpu = CudaEngine(CPU, None, True)
        for reserved, emptied in (1.9e9, False), (2.1e9, True):
            cuda.memory_reserved.return_value = int(reserved)
            train(gpu, digits, small())
            assert cuda.empty_cache.called == emptied


def test_by_the_estimate_the_published_space_fits_a_gpu_of_8_gb():
    points = np.random.default_rng(0).uniform(0, PAPER.levels, (500, len(PAPER.levels)))
    needs = [job_bytes(job_of(n), 50_000) for n in [*PAPER.decode(points), *networks(LARGEST)]]
    assert max(needs) < 7e9
    assert 8 * np.median(needs) < (1 - CACHE_SHARE) * 16e9


@pytest.mark.parametrize(
    "network",
    [
        pytest.param(network, marks=needs_gpu)
        for name in ("largest", "starts", "published_best")
        for network in networks(LARGEST.with_stem(name))
    ],
)
def test_the_estimate_covers_what_a_gpu_takes(network):
    gpu = CudaEngine(torch.device("cuda:0"), None, True)
    data = ResidentDataset(load_dataset("mnist-sample").dataset, gpu.device)
    job = replace(job_of(network), test=True)
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_reserved()
    train_job(gpu, job, data, lambda: None)
    assert torch.cuda.max_memory_reserved() - before <= job_bytes(job, 5000)
