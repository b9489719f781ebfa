"""The kernels against autograd, on random shapes."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import Tensor

from evo_shared.architecture import Architecture, ConvLayer, HiddenLayer, Shape
from evo_worker.eager import EagerLearner
from evo_worker.fast import matmul, simd
from evo_worker.fast.learner import Activation, FastLearner
from tests.trainer.networks import batch, drawn, seeded, small

needs_bfloat16 = pytest.mark.skipif(not simd.BFLOAT16, reason="the CPU has no native bfloat16")


def distance(actual: Tensor, expected: Tensor) -> float:
    return float((actual - expected).norm() / (expected.norm() + 1e-4))


def worst_distance(architecture: Architecture, shape: Shape, bfloat16: bool) -> float:
    """Of the logits, the loss, each parameter's gradient, and the logits after the update."""
    class_weights = torch.linspace(1, 3, shape.classes)
    images, labels = batch(architecture.batch_size, shape)
    before = seeded(architecture, shape).state_dict()
    fast = FastLearner(seeded(architecture, shape), class_weights, 0, bfloat16, every_weight=True)
    eager = EagerLearner(seeded(architecture, shape), class_weights, 0)
    pairs = [(fast.logits(images), eager.logits(images))]
    pairs.append((torch.tensor(fast.step(images, labels)), eager.step(images, labels)))
    actual, expected = fast.network().state_dict(), eager.network().state_dict()
    pairs += [(before[name] - actual[name], before[name] - expected[name]) for name in before]
    with torch.no_grad():
        pairs.append((fast.logits(images), fast.network().eval()(images)))
    return float(np.max([distance(*pair) for pair in pairs]))


@pytest.mark.parametrize("seed", range(60))
def test_float32_outputs_and_gradients_are_autograds(seed: int) -> None:
    assert worst_distance(*drawn(seed), bfloat16=False) < 1e-3


def test_float32_gradients_add_up_over_blocks_of_images() -> None:
    conv = ConvLayer(64, 3, "relu", 2), ConvLayer(48, 3, "relu", 2)
    architecture = small(conv=conv, batch_size=33, optimizer="sgd", learning_rate=1.0)
    assert worst_distance(architecture, Shape(28, 28, 1, 10), bfloat16=False) < 1e-3


@needs_bfloat16
@pytest.mark.parametrize("seed", range(20))
def test_bfloat16_stays_close(seed: int) -> None:
    # Rounding changes which of two near-equal outputs wins a pool, hence the wide margin.
    assert worst_distance(*drawn(seed), bfloat16=True) < 0.25


@pytest.mark.parametrize("bfloat16", [False, pytest.param(True, marks=needs_bfloat16)])
@pytest.mark.parametrize("sizes", [(1, 1, 1), (25, 33, 10), (18, 601, 100), (64, 16, 64)])
def test_a_product_rounds_only_its_operands(sizes: tuple[int, int, int], bfloat16: bool) -> None:
    height, depth, width = sizes
    generator = torch.Generator().manual_seed(0)
    a, b = (torch.randn(size, generator=generator) for size in ((height, depth), (depth, width)))
    left, right = matmul.pack(a.numpy(), 1, bfloat16), matmul.pack(b.numpy(), 0, bfloat16)
    expected = a.bfloat16().float() @ b.bfloat16().float() if bfloat16 else a @ b
    assert distance(torch.from_numpy(matmul.multiply(left, right, *sizes)), expected) < 1e-6


@pytest.mark.parametrize("dropout", [0.2, 0.5])
def test_dropout_masks_values_and_gradients_alike(dropout: float) -> None:
    layer = Activation(HiddenLayer("dense", 8, "relu", "none", dropout), np.random.default_rng(0))
    x = np.tile(np.float32([-1, 3]), (20_001, 1))
    y = layer.forward(x, training=True)
    assert np.unique(y[:, 1]) == pytest.approx([0, 3 / (1 - dropout)])
    assert y.mean(0) == pytest.approx([0, 3], rel=0.02)
    assert np.array_equal(layer.backward(x), y)
    assert not np.array_equal(layer.forward(x, training=True), y)
    assert np.array_equal(layer.forward(x, training=False), x.clip(0))


@pytest.mark.skipif(simd.LANES == 8, reason="the other tests already use eight lanes")
def test_the_kernels_hold_on_avx2_too() -> None:
    assert platform.machine() == "x86_64"
    check = (
        "from tests.trainer.test_fast import *\n"
        "print(simd.LANES, max(worst_distance(*drawn(seed), False) for seed in range(20)))"
    )
    avx2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    output = subprocess.check_output([sys.executable, "-c", check], env=os.environ | avx2)
    lanes, worst = map(float, output.split())
    assert lanes == 8
    assert worst < 1e-3


def test_no_job_compiles_anything_after_the_warm_up() -> None:
    """Otherwise a job could stall, or a kernel be handed an array that is not contiguous."""
    code = """if True:
        import gc, numba
        from evo_worker.fast.learner import compile_kernels
        from tests.trainer.test_fast import *
        compile_kernels(simd.BFLOAT16)
        kernels = [o for o in gc.get_objects() if type(o) is numba.core.registry.CPUDispatcher]
        for kernel in kernels:
            if kernel.signatures:
                kernel.disable_compile()
        for seed in range(30):
            worst_distance(*drawn(seed), simd.BFLOAT16)
        print(sum(bool(kernel.signatures) for kernel in kernels))
    """
    assert int(subprocess.check_output([sys.executable, "-c", code])) >= 17
