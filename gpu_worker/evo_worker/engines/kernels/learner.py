"""A Network's training step, with the backward pass written out layer by layer."""

import numpy as np
import torch
from numpy import float32 as f32
from numpy.typing import NDArray
from torch import Tensor, nn

from evo_shared.protocol.architecture import Architecture, ConvLayer, HiddenLayer
from evo_shared.protocol.description import Shape
from evo_worker.engines.kernels.conv import Conv
from evo_worker.engines.kernels.dense import Dense
from evo_worker.engines.kernels.jit import Floats, kernel
from evo_worker.engines.kernels.layers import Activation, AutogradCell, Chain, GlobalPool, Layer
from evo_worker.engines.kernels.norm import Norm
from evo_worker.engines.kernels.optimizers import NO_PENALTY, RULES, Optimizer, Parameter
from evo_worker.engines.kernels.recurrent import Recurrent
from evo_worker.engines.kernels.simd import LANES
from evo_worker.models.cnn import Network, penalty_coefficients


@kernel
def _cross_entropy(
    logits: Floats, labels: NDArray[np.int64], class_weights: Floats, smoothing: float
) -> float:
    """The weighted mean loss. The logits are replaced by their gradient."""
    count, classes = logits.shape
    loss = total_weight = 0.0
    for n in range(count):
        total_weight += class_weights[labels[n]]
    for n in range(count):
        label, largest, total = labels[n], logits[n, 0], f32(0)
        for c in range(classes):
            largest = max(largest, logits[n, c])
        margin = largest - logits[n, label]
        mean_margin = 0.0
        for c in range(classes):
            mean_margin += (largest - logits[n, c]) / classes
            logits[n, c] = np.exp(logits[n, c] - largest)
            total += logits[n, c]
        share = class_weights[label] / total_weight
        loss += share * (margin + np.log(total))
        for c in range(classes):
            logits[n, c] = share * (logits[n, c] / total - (c == label))
        if smoothing:
            loss += share * smoothing * (mean_margin - margin)
            for c in range(classes):
                logits[n, c] += share * smoothing * ((c == label) - 1 / classes)
    return loss


class KernelLearner:
    """With `every_weight`, penalties also shrink the weights that can never reach the output."""

    def __init__(
        self, network: Network, class_weights: Tensor, seed: int, bfloat16: bool, every_weight: bool
    ) -> None:
        architecture = network.architecture
        self._network, self._class_weights = network, class_weights.numpy()
        self._optimizer = optimizer = Optimizer(
            architecture.optimizer, architecture.learning_rate, architecture.weight_decay
        )
        self._idle: list[Parameter] = []
        layers, steps = _features(network, optimizer, bfloat16)
        random = np.random.default_rng(seed)
        for module, layer in zip(network.hidden, architecture.fc, strict=True):
            l1, l2 = penalty_coefficients(layer)
            penalty, last = (f32(l1), f32(l2)), module is network.hidden[-1]
            if isinstance(module, nn.Linear):
                layers.append(Dense(module, optimizer, penalty, bfloat16))
                steps = 1
            elif isinstance(module, nn.GRU):
                layers.append(AutogradCell(module, last, optimizer, penalty))
            else:
                assert isinstance(module, nn.RNNBase)
                layers.append(Recurrent(module, steps, last, optimizer, penalty, bfloat16))
                if every_weight and steps == 1 and penalty != NO_PENALTY:
                    # `store` overwrites the parts that do learn.
                    matrices = (p.detach().numpy() for p in module.parameters() if p.ndim > 1)
                    self._idle += [Parameter(values, optimizer, penalty) for values in matrices]
            if layer.activation == "relu" or layer.dropout:
                layers.append(Activation(layer, random))
        self._layers = Chain([*layers, Dense(network.output, optimizer, NO_PENALTY, bfloat16)])
        self._no_gradient = np.zeros(max((p.values.size for p in self._idle), default=0), f32)

    @np.errstate(all="ignore")  # a diverging network shows in its loss
    def step(self, images: Tensor, labels: Tensor, rate: Tensor | float = 1.0) -> float:
        architecture = self._network.architecture
        gradient = self._forward(images, training=True)
        smoothing = float(architecture.label_smoothing)
        loss = _cross_entropy(gradient, labels.numpy(), self._class_weights, smoothing)
        self._optimizer.learning_rate = float(rate) * architecture.learning_rate
        self._optimizer.step += 1
        self._layers.backward(gradient)
        for parameter in self._idle:
            parameter.update(self._no_gradient[: parameter.values.size])
        return loss

    @np.errstate(all="ignore")
    def logits(self, images: Tensor) -> Tensor:
        return torch.from_numpy(self._forward(images, training=False))

    def network(self) -> Network:
        self._layers.store()
        return self._network

    def _forward(self, images: Tensor, training: bool) -> Floats:
        x = np.ascontiguousarray(images.numpy().transpose(0, 2, 3, 1))
        return self._layers.forward(x, training)


def _features(network: Network, optimizer: Optimizer, bfloat16: bool) -> tuple[list[Layer], int]:
    """The layers before the hidden ones, and the rows of the map that they end with."""
    modules = list(network.features.modules())
    convolutions = (module for module in modules if isinstance(module, nn.Conv2d))
    norms = (module for module in modules if isinstance(module, nn.BatchNorm2d))
    layers: list[Layer] = []
    size = network.shape.height, network.shape.width
    for convolution, spec in zip(convolutions, network.architecture.conv, strict=True):
        conv = Conv(convolution, spec, size, not layers, optimizer, bfloat16)
        norm = [Norm(next(norms), spec.activation == "relu", optimizer)] if spec.norm else []
        layers.append(Chain([conv, *norm], spec.residual))
        size = conv.output_size
    return ([*layers, GlobalPool()], 1) if network.architecture.global_pool else (layers, size[0])


def compile_kernels(bfloat16: bool) -> None:
    """Compile every kernel, or load it from the cache, so that no job stalls on it."""
    lstm = (HiddenLayer("lstm", 2, "linear", "none", 0),)
    for index, optimizer in enumerate(RULES):
        # Each of the three shapes of tile, with each kind of gradient.
        conv = (ConvLayer(LANES << index % 3, 1, "relu", 2, norm=index < 3),) * 2
        architecture = Architecture(conv, lstm, 1, optimizer, 1.0)
        network = Network.seeded(architecture, Shape(4, 4, 1, 2), torch.Generator())
        learner = KernelLearner(network, torch.ones(2), 0, bfloat16, every_weight=False)
        learner.step(torch.zeros(1, 1, 4, 4), torch.zeros(1, dtype=torch.int64))
