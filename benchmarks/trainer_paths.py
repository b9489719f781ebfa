"""What each fast path earns: the best of three short epochs with that one path turned off.

A layer that is turned off runs on torch at its best: autograd, channels last, fused or foreach
optimizers, and bfloat16 where it is native. Networks of the fast preset are only timed with every
kernel turned off.
"""

import statistics
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn
from trainer_shapes import pictures, start, time_evofarm

from evo_shared.protocol.architecture import ConvLayer
from evo_worker.engines import eager
from evo_worker.engines.kernels import learner, simd
from evo_worker.engines.kernels.conv_layout import Extent
from evo_worker.engines.kernels.jit import Floats
from evo_worker.engines.kernels.optimizers import Optimizer


class TorchLayer:
    def __init__(
        self,
        module: nn.Module,
        function: Callable[[Tensor], Tensor],
        optimizer: Optimizer,
        penalty: tuple[float, float] = (0, 0),
        first: bool = False,
    ) -> None:
        self._weights = [weight for weight in module.parameters() if weight.ndim > 1]
        self._function, self._penalty, self._first = function, penalty, first
        self._optimizer = eager.OPTIMIZERS[optimizer.name](
            module.parameters(), lr=optimizer.learning_rate
        )

    def forward(self, x: Floats, training: bool) -> Floats:
        self._x = torch.from_numpy(x).requires_grad_(not self._first)
        with torch.autocast("cpu", enabled=simd.BFLOAT16):
            self._y = self._function(self._x).float()
        return self._y.detach().contiguous().numpy()

    def backward(self, dy: Floats) -> Floats | None:
        self._optimizer.zero_grad()
        self._y.backward(torch.from_numpy(dy))
        eager.penalise(self._weights, *map(float, self._penalty))
        self._optimizer.step()
        return None if self._first else np.ascontiguousarray(self._x.grad.numpy())


def conv(
    module: nn.Module, layer: ConvLayer, size: Any, first: bool, optimizer: Optimizer, _: bool
) -> TorchLayer:
    window = [min(layer.pool, length) for length in size]
    module.to(memory_format=torch.channels_last)

    def function(x: Tensor) -> Tensor:
        y = nn.functional.max_pool2d(module(x.permute(0, 3, 1, 2)), window).permute(0, 2, 3, 1)
        return y.relu() if layer.activation == "relu" else y

    result = TorchLayer(module, function, optimizer, first=first)
    result.output_size = size[0] // window[0], size[1] // window[1]
    return result


def dense(module: nn.Module, optimizer: Optimizer, penalty: Any, _: bool) -> TorchLayer:
    return TorchLayer(module, lambda x: module(x.flatten(1)), optimizer, penalty)


def recurrent(
    module: nn.Module, steps: int, last: bool, optimizer: Optimizer, penalty: Any, _: bool
) -> TorchLayer:
    kept = -1 if last else slice(None)
    return TorchLayer(
        module, lambda x: module(x.reshape(len(x), steps, -1))[0][:, kept], optimizer, penalty
    )


def uncropped(size: int, kernel: int, pool: int) -> Extent:
    pool = min(pool, size)
    return Extent(size, pool, size // pool, 0, kernel, (kernel - 1) // 2)


TURNED_OFF = {
    "every kernel": patch.object(
        learner, "KernelLearner", lambda *given: eager.EagerLearner(*given[:4])
    ),
    "convolutions": patch.object(learner, "Conv", conv),
    "cropped kernels": patch.object(Extent, "of", uncropped),
    "dense layers": patch.object(learner, "Dense", dense),
    "recurrent layers": patch.object(learner, "Recurrent", recurrent),
    "bfloat16": patch.object(simd, "BFLOAT16", False),
}


def main() -> None:
    options, architectures = start(__doc__, "28x1")
    datasets = [pictures(options.data, *shape) for shape in options.shapes]

    def once() -> list[float]:
        return [each for data in datasets for each in time_evofarm(architectures, *data)]

    def seconds() -> list[float]:
        return list(map(min, once(), once(), once()))

    on = seconds()
    print(f"every path on: {sum(on):.2f} s\ntimes as long without: total, geometric mean, most")
    published = all(conv.pool > 1 and not conv.norm for a in architectures for conv in a.conv)
    for name, turned_off in list(TURNED_OFF.items())[: None if published else 1]:
        with turned_off, patch.object(learner, "compile_kernels"):
            off = seconds()
        ratios = [a / b for a, b in zip(off, on, strict=True)]
        mean = statistics.geometric_mean(ratios)
        print(f"{name:22}{sum(off) / sum(on):6.2f}{mean:6.2f}{max(ratios):6.2f}", flush=True)


if __name__ == "__main__":
    main()
