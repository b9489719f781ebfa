"""The kernels against autograd, on random shapes."""

import os
import subprocess
import sys

import msgspec
import numpy as np
import pytest
import torch
from torch import Tensor

from evo_shared.protocol.architecture import Architecture, ConvLayer, HiddenLayer
from evo_shared.protocol.description import Shape
from evo_worker.engines.eager import EagerLearner
from evo_worker.engines.kernels import matmul, simd
from evo_worker.engines.kernels.conv import Conv
from evo_worker.engines.kernels.layers import Activation
from evo_worker.engines.kernels.learner import KernelLearner
from evo_worker.engines.kernels.optimizers import Optimizer
from tests.worker.networks import batch, drawn, drawn_wide, seeded, small

needs_bfloat16 = pytest.mark.skipif(not simd.BFLOAT16, reason="the CPU has no native bfloat16")


def distance(actual: Tensor, expected: Tensor) -> float:
    return float((actual - expected).float().norm() / (expected.float().norm() + 1e-4))


def worst_distance(architecture: Architecture, shape: Shape, bfloat16: bool) -> float:
    """Of the logits, the loss, each parameter's gradient, and the logits after the update."""
    class_weights = torch.linspace(1, 3, shape.classes)
    images, labels = batch(architecture.batch_size, shape)
    before = seeded(architecture, shape).state_dict()
    fast = KernelLearner(seeded(architecture, shape), class_weights, 0, bfloat16, every_weight=True)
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


@pytest.mark.parametrize("seed", range(40))
def test_so_are_those_of_the_wide_space(seed: int) -> None:
    assert worst_distance(*drawn_wide(seed), bfloat16=False) < 5e-3


def test_adamw_decays_and_follows_the_rate_as_torchs_does() -> None:
    conv = ConvLayer(8, 3, "relu", 2, norm=True), ConvLayer(8, 3, "relu", 1, True, residual=True)
    architecture = small("gru", conv=conv, optimizer="adamw", weight_decay=5.0)
    shape, alike = Shape(12, 12, 1, 4), torch.ones(4)
    fast = KernelLearner(seeded(architecture, shape), alike, 0, False, every_weight=True)
    eager = EagerLearner(seeded(architecture, shape), alike, 0)
    for step, rate in enumerate([0.1, 1.0, 0.6, 0.2]):
        images, labels = batch(25, shape, step)
        assert fast.step(images, labels, rate) == pytest.approx(
            float(eager.step(images, labels, rate)), 1e-3
        )
    actual, expected = fast.network().state_dict(), eager.network().state_dict()
    assert max(distance(actual[name], expected[name]) for name in expected) < 2e-3


def test_float32_gradients_add_up_over_blocks_of_images() -> None:
    conv = ConvLayer(64, 3, "relu", 2), ConvLayer(48, 3, "relu", 2)
    architecture = small(conv=conv, batch_size=33, optimizer="sgd", learning_rate=1.0)
    assert worst_distance(architecture, Shape(28, 28, 1, 10), bfloat16=False) < 1e-3


@needs_bfloat16
@pytest.mark.parametrize("seed", range(20))
def test_bfloat16_stays_close(seed: int) -> None:
    # Rounding changes which of two near-equal outputs wins a pool, hence the wide margin.
    assert worst_distance(*drawn(seed), bfloat16=True) < 0.25


@needs_bfloat16
@pytest.mark.parametrize("seed", range(20))
def test_a_bfloat16_convolution_is_exact_on_operands_that_need_no_rounding(seed: int) -> None:
    architecture, shape = drawn(seed)
    layer, size = architecture.conv[0], (shape.height, shape.width)
    layer = msgspec.structs.replace(layer, pool=1) if seed % 3 == 0 else layer
    shape = msgspec.structs.replace(shape, channels=(1, 3, 16, 42)[seed % 4])
    plain = seeded(small(conv=(layer,)), shape).bfloat16().float().features
    x = batch(architecture.batch_size, shape)[0].bfloat16().float().requires_grad_()
    y = plain(x).permute(0, 2, 3, 1)
    dy = torch.randn(y.shape, generator=torch.Generator().manual_seed(0))
    dy = dy.bfloat16().float()
    y.backward(dy)
    expected = [parameter.detach() - parameter.grad for parameter in plain.parameters()]

    conv = Conv(plain[0], layer, size, False, Optimizer("sgd", 1.0), bfloat16=True)
    actual_y = conv.forward(x.detach().permute(0, 2, 3, 1).contiguous().numpy(), training=True)
    actual_dx = conv.backward(dy.numpy())
    conv.store()
    assert distance(torch.from_numpy(actual_y), y.detach()) < 1e-5
    assert distance(torch.from_numpy(actual_dx), x.grad.permute(0, 2, 3, 1)) < 1e-5
    for parameter, value in zip(plain.parameters(), expected, strict=True):
        assert distance(parameter.detach(), value) < 1e-5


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


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param({}, id="this CPU"),
        pytest.param(
            {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"},
            id="AVX2",
            marks=pytest.mark.skipif(simd.LANES == 8, reason="this CPU already uses eight lanes"),
        ),
    ],
)
def test_the_warm_up_compiles_all_that_any_network_needs(settings: dict[str, str]) -> None:
    """Otherwise a job could stall, or a kernel be handed an array that is not contiguous."""
    code = """if True:
        import gc, numba
        from evo_worker.engines.kernels.learner import compile_kernels
        from tests.worker.test_kernels import *
        compile_kernels(simd.BFLOAT16)
        for found in gc.get_objects():
            if type(found) is numba.core.registry.CPUDispatcher and found.signatures:
                found.disable_compile()
        worst = max(worst_distance(*drawn(seed), simd.BFLOAT16) for seed in range(20))
        for seed in range(10):
            worst_distance(*drawn_wide(seed), simd.BFLOAT16)
        print(simd.LANES, simd.BFLOAT16 * 1, worst)
    """
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | settings)
    lanes, bfloat16, worst = map(float, output.split())
    assert lanes == (8 if settings else simd.LANES)
    assert worst < (0.25 if bfloat16 else 1e-3)
